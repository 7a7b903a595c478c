# Example alert rules for fluxwatch. They expect its scrape job to be called "fluxwatch".
# The agent has applied its own hold-off, so the rules on alarms add no delay.
groups:
  - name: fluxwatch-motors
    rules:
      - alert: MotorFault
        # The label "severity", warning or critical, comes with the series.
        expr: fluxwatch_alarm == 1 unless ignoring (severity) fluxwatch_fault_shelved == 1
        annotations:
          summary: "{{ $labels.motor }}: {{ $labels.fault }} ({{ $labels.severity }})"
      - alert: MotorFaultCriticalWithinAWeek
        expr: fluxwatch_fault_time_to_critical_seconds < 7 * 86400 unless fluxwatch_fault_shelved == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.motor }}: {{ $labels.fault }} is critical in about {{ $value | humanizeDuration }} of running"
      - alert: MotorFaultNotAssessedForAWeek
        expr: time() - fluxwatch_fault_last_assessed_timestamp_seconds > 7 * 86400
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.motor }}: {{ $labels.fault }} has not been assessed for a week"

  - name: fluxwatch-monitor
    rules:
      - alert: MotorMonitorDown
        expr: up{job="fluxwatch"} == 0 or absent(up{job="fluxwatch"})
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The agent is stopped, stalled or unreachable: its motors are not watched"
      - alert: MotorMonitorProblem
        expr: fluxwatch_problem == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.subject }}: {{ $labels.kind }}"
      - alert: MotorAlertsUndelivered
        expr: fluxwatch_undelivered_events > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} events wait for the {{ $labels.sink }} sink"
      - alert: MotorLinkLosesSamples
        expr: >-
          rate(fluxwatch_link_lost_samples_total[10m]) + rate(fluxwatch_link_dropped_samples_total[10m])
          > 0.05 * rate(fluxwatch_link_samples_total[10m])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.motor }}: more than 5% of its samples are lost"
