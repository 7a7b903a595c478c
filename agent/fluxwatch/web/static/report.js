// The report on one recording, from the JSON in its own file.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);

function recordedAlarm(change) {
  const { diagnosis, faults } = report;
  const own = diagnosis.alerts.filter(({ fault }) => fault === change.fault); // newest first
  const cleared = own[0].event === "cleared";
  return alarmCard(change, faults.find(({ name }) => name === change.fault).critical, [
    `Raised at ${seconds(own.at(-1).signal_time)}`,
    `Evidence from ${seconds(change.signal_time)}`,
    cleared ? `Cleared at ${seconds(own[0].signal_time)}` : "Still standing at the end",
  ]);
}

function renderReport() {
  const { diagnosis, baseline, span } = report;
  const alarms = criticalFirst(Object.values(report.alarms));
  const atTheEnd = Object.fromEntries(diagnosis.alerts.toReversed().map((change) => {
    return [change.fault, change.event === "cleared" ? undefined : change.level];
  }));
  const assessed = Object.keys(diagnosis.assessed).length;
  const at = (time) => (time === null ? "" : `At ${seconds(time)}`);
  const source = factCard("Recording", [
    ["File", report.recording],
    ["Signal", `${seconds(span[0])} to ${seconds(span[1])}`],
    ["Damaged rows", report.damaged_rows.toLocaleString("en")],
    ["Baseline file", report.baseline_file],
    ["Diagnosed by", `fluxwatch ${report.version}`],
  ]);
  show(
    topBar("Motor report", h("span.muted", localTime(report.time))),
    h("main",
      h("header.title",
        h("h1", report.recording),
        badge(alarms[0]?.level ?? diagnosis.state),
        h("p.muted", `${assessed} of ${report.faults.length} faults assessed`)),
      section("", "", alarms.length && h("div.stack", alarms.map(recordedAlarm))),
      notices(baseline.warnings.map((text) => `the baseline is suspect: ${text}`), diagnosis.notes),
      faultSection("The last judgement of each", report.faults, { ...diagnosis, severities: atTheEnd }, report.trends),
      imageSection(at(report.images_at), report.images, alarms.length > 0),
      waveformSection(at(report.waveform_at), report.waveform),
      section("Details", "", h("div.grid", estimateCard(diagnosis.estimates), baselineCard(baseline), source)),
      alertSection("Alerts", "", diagnosis.alerts.map((change) => alertRow(change, change.level, at(change.signal_time))))),
  );
}

addEventListener("resize", drawCharts);
matchMedia("print").addEventListener("change", renderReport);
renderReport();
