rule_files: [../../docs/prometheus-rules.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="fluxwatch"}', values: "1x40 0x5" }
      - { series: 'fluxwatch_alarm{motor="pump",fault="overheating",severity="critical"}', values: "0 1x40" }
      - { series: 'fluxwatch_fault_shelved{motor="pump",fault="overheating"}', values: "0x5 1x35" }
      - { series: 'fluxwatch_fault_time_to_critical_seconds{motor="fan",fault="anomaly"}', values: "7200x40" }
      - { series: 'fluxwatch_fault_last_assessed_timestamp_seconds{motor="fan",fault="anomaly"}', values: "-604000x40" }
      - { series: 'fluxwatch_problem{kind="no_data",subject="fan"}', values: "1x40" }
      - { series: 'fluxwatch_undelivered_events{sink="mqtt"}', values: "3x40" }
      - { series: 'fluxwatch_link_samples_total{motor="fan"}', values: "0+1000x40" }
      - { series: 'fluxwatch_link_lost_samples_total{motor="fan"}', values: "0+10x10 200+100x30" }
      - { series: 'fluxwatch_link_dropped_samples_total{motor="fan"}', values: "0x40" }
    promql_expr_test:
      - eval_time: 0m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 2m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - labels: 'ALERTS{alertname="MotorFault",alertstate="firing",motor="pump",fault="overheating",severity="critical"}'
            value: 1
      - eval_time: 35m # the fault is shelved by now
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="MotorFaultCriticalWithinAWeek"}', value: 1 }
          - { labels: '{alertname="MotorFaultNotAssessedForAWeek"}', value: 1 }
          - { labels: '{alertname="MotorMonitorProblem"}', value: 1 }
          - { labels: '{alertname="MotorAlertsUndelivered"}', value: 1 }
          - { labels: '{alertname="MotorLinkLosesSamples"}', value: 1 }
      - eval_time: 43m
        expr: count(ALERTS{alertname="MotorMonitorDown",alertstate="firing"})
        exp_samples: [{ labels: "{}", value: 1 }]
