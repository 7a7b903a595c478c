// The parts that the page and the report share. Each state has a shape and a word, besides any colour.
"use strict";

const CIRCLE = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13";
const GRADES = {
  critical: ["Critical", "M5 1h6l4 4v6l-4 4H5l-4-4V5z", "M5.5 5.5l5 5M10.5 5.5l-5 5"],
  warning: ["Warning", "M8 1.5l7 13H1z", "M8 6.2v3.6M8 12.2v.1"],
  unknown: ["Unknown", "M8 .8L15.2 8L8 15.2L.8 8z", "M6.3 6.5a1.7 1.7 0 1 1 1.7 2M8 11v.1"],
  learning: ["Learning", CIRCLE, "M8 4.5V8l2.5 1.5"],
  healthy: ["Healthy", CIRCLE, "M5 8.2l2.1 2.1L11 6"],
  idle: ["Not assessed", CIRCLE, "M5 8h6"],
};
const SUSPECT_SCORE = 0.5;

function badge(grade, text = GRADES[grade][0]) {
  const [, outline, mark] = GRADES[grade];
  const icon = h("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path.outline", { d: outline }), h("path.mark", { d: mark }));
  return h(`span.badge.${grade}`, icon, text);
}

function gradeOf(status) {
  return ["critical", "warning"].find((level) => Object.values(status.severities).includes(level)) ?? status.state;
}

function meter(fraction, text) {
  const bar = h("span.bar", { "aria-hidden": "true" }, h("span", { style: `width:${100 * fraction}%` }));
  return h("span.meter", bar, h("span.value", text));
}

/** Stays in place when it has nothing to show, so that the charts after it are not rebuilt. */
function section(title, remark, body) {
  if (!body) return h("section", { hidden: "" });
  return h("section", title && h("header", h("h2", title), remark && h("p.muted", remark)), body);
}

function facts(rows) {
  return h("dl.facts", rows.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

function notices(problems, notes = []) {
  const lines = [
    ...problems.map((text) => h("li.problem", badge("unknown", "Monitor"), h("span", typeof text === "string" ? capitalised(text) : text))),
    ...notes.map((text) => h("li", h("span.muted", "Note"), h("span", capitalised(text)))),
  ];
  return section("", "", lines.length && h("ul.card.notices", lines));
}

function timeLeft(forecast) {
  const range = `${period(forecast.earliest_hours)} to ${period(forecast.latest_hours)} of running`;
  return [`about ${period(forecast.hours)}`, h("small", range)];
}

/** What fault, how large, how sure, how long is left, and what to do. */
function alarmCard({ fault, level, evidence, confidence: sureness, forecast, advice }, criticalAt, remarks) {
  const sized = evidence.severity !== null;
  const left = forecast ? timeLeft(forecast) : ["No forecast", h("small", "needs a steady rise")];
  return h(
    `article.card.alarm.${level}`,
    h("div",
      h("header", h("h2", label(fault)), badge(level)),
      h("p.lead", capitalised(evidence.summary)),
      h("p", h("strong", "What to do. "), advice),
      h("p.muted", remarks.filter(Boolean).join(" · "))),
    facts([
      sized && ["Size", [amount(evidence.severity, evidence.unit), criticalAt ? h("small", `critical at ${number(criticalAt)}`) : ""]],
      ["Confidence", confidence(sureness)],
      criticalAt && level === "warning" && ["Time to critical", left],
    ]),
  );
}

const criticalFirst = (alarms) => alarms.sort((a, b) => (b.level === "critical") - (a.level === "critical"));

function faultCard(fault, status, trends) {
  const found = status.assessed[fault.name];
  const level = status.severities[fault.name];
  let state = badge("idle");
  if (level) state = badge(level);
  else if (found) state = found.score < SUSPECT_SCORE ? badge("healthy", "No sign") : badge("learning", "Suspected");
  const last = status.last_assessed?.[fault.name];
  const reason = `${level ? "Not assessed now: " : ""}${status.not_assessed[fault.name] ?? "no recent evidence"}`;
  return h(
    `article.card.fault.${level ?? "calm"}`,
    h("header", h("h3", label(fault.name)), state),
    h("p.score", found && [h("span.muted", "Score"), meter(found.score, found.score.toFixed(2))]),
    h("p.evidence", capitalised(found ? (found.evidence?.summary ?? "") : reason), !found && last && h("small", `Last assessed ${localTime(last)}`)),
    trends && trendChart(fault, trends, found?.evidence?.unit ?? "", level),
  );
}

function faultSection(remark, faults, status, trends) {
  return section("Faults", remark, faults.length && h("div.grid", faults.map((fault) => faultCard(fault, status, trends))));
}

function imageSection(remark, images, alarmed) {
  const panels = images.map((image) => {
    const peak = isDifference(image) && h("span.muted", `up to ${largestMagnitude(image).toFixed(1)} ${image.unit}`);
    const title = [image.title, image.unit].filter(Boolean).join(", ");
    return h("article.card", h("header", h("h3", title), peak), imageChart(image, images, alarmed));
  });
  return section("Frequency response (GFRF)", remark, panels.length && h("div.grid", panels));
}

function waveformSection(remark, waveform) {
  const panels = waveform && waveformCharts(waveform).map(([title, figure]) => h("article.card", h("h3", title), figure));
  return section("Waveforms", remark, panels && h("div.grid", panels));
}

const factCard = (title, rows) => h("article.card.list", h("h3", title), facts(rows));

function estimateCard(estimates) {
  const rows = Object.entries(estimates).map(([name, value]) => {
    const ratio = name.endsWith("_ratio");
    const shown = value === null ? h("span.muted", "not determined") : ratio ? `${value.toFixed(3)} × baseline` : number(value, 4);
    return [label(name.replace(/_ratio$/, "")), shown];
  });
  return rows.length && factCard("Estimates", rows);
}

function baselineCard(baseline) {
  if (!baseline) return null;
  const rows = Object.entries(baseline.quantities).map(([name, { value, unit }]) => [
    label(name),
    value === null ? h("span.muted", "not determined") : `${number(value, 4)} ${unit}`,
  ]);
  return factCard("Baseline", [["Learned from", `${number(baseline.running_s)} s of running`], ...rows]);
}

/** `when` and `links` differ between a live alert and one in a recording. */
function alertRow({ fault, event, evidence, advice, model, confidence: sureness }, level, when, links = []) {
  const details = Object.entries(evidence.details).map(([name, value]) => {
    return `${name.replaceAll("_", " ")} ${typeof value === "number" ? number(value, 4) : [value].flat().join(", ")}`;
  });
  const cleared = event === "cleared";
  return h(
    "li",
    h("div", when),
    h("div", cleared ? badge("healthy", "Cleared") : badge(level)),
    h("div",
      h("p", h("strong", `${label(fault)} ${event}. `), capitalised(evidence.summary)),
      !cleared && h("p.muted", advice),
      h("small", [`Confidence ${confidence(sureness)}`, ...details, model && `model ${model}`].filter(Boolean).join(" · "))),
    h("div.links", links),
  );
}

function alertSection(title, remark, rows) {
  return section(title, remark, rows.length ? h("ol.card.alerts", rows) : h("p.card.muted", "No alerts."));
}

function topBar(subject, remark) {
  return h("header.top", h("div", h("span", h("strong", "fluxwatch"), subject), remark));
}
