// The live page: it asks the agent once a second, and says so when no answer comes.
"use strict";

const POLL_MS = 1000;
const HISTORY_MS = 5000;
const PATIENCE_MS = 5000;
const FLEET_ALERTS = 5;
const MOTOR_ALERTS = 50;

const page = { fleet: null, heardAt: null, lost: null, visit: null };

/** One stay on the fleet (`name` is null) or on a motor. Late answers land in the visit that asked. */
function startVisit() {
  const name = new URLSearchParams(location.hash.slice(1)).get("motor");
  page.visit = { name, motor: null, missing: null, trends: null, alerts: null, historyAt: -Infinity, alarms: "" };
  scrollTo(0, 0);
  render();
  poll(page.visit);
}

async function ask(path, query = {}) {
  // Built afresh, since fetch refuses an address that holds the login.
  const url = new URL(`api/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  const reason = response.status === 401 ? "the token was refused; reload the page" : body.error;
  throw Object.assign(new Error(reason ?? `it answers with status ${response.status}`), { status: response.status });
}

async function refresh(visit) {
  page.fleet = await ask("fleet");
  const query = visit.name === null ? {} : { motor: visit.name };
  if (visit.name !== null) {
    visit.missing = !page.fleet.motors.some((status) => status.motor === visit.name);
    if (visit.missing) return;
    visit.motor = await ask("motor", query);
  }
  const alarms = JSON.stringify(visit.motor?.status.severities ?? page.fleet.motors.map((status) => status.severities));
  if (alarms === visit.alarms && performance.now() - visit.historyAt < HISTORY_MS) return;
  visit.alerts = (await ask("alerts", { ...query, limit: visit.motor ? MOTOR_ALERTS : FLEET_ALERTS })).alerts;
  if (visit.motor) visit.trends = await ask("trends", query);
  Object.assign(visit, { alarms, historyAt: performance.now() });
}

async function poll(visit) {
  if (visit !== page.visit) return;
  try {
    await refresh(visit);
    Object.assign(page, { heardAt: Date.now(), lost: null });
  } catch (error) {
    page.lost = error.status ? error.message : "it does not answer";
  }
  setTimeout(poll, POLL_MS, visit);
  render();
}

const motorLink = (name) => h("a", { href: `#${new URLSearchParams({ motor: name })}` }, name);
const simulatedTag = (status) => status.simulated && h("span.tag", "simulated");
const percent = (fraction) => `${Math.floor(100 * fraction)}%`;

function coverage(status) {
  const assessed = Object.keys(status.assessed).length;
  return `${assessed} of ${assessed + Object.keys(status.not_assessed).length} faults assessed`;
}

const whyUnknown = (status) => capitalised(status.link.problem ?? Object.values(status.not_assessed)[0] ?? "nothing is assessed");
const shelfOf = (status, fault) => status.shelved[fault] ?? status.shelved["*"];

function finding(status) {
  if (status.state === "learning") {
    return [meter(status.learning_progress ?? 0, percent(status.learning_progress ?? 0)), h("small", "Learning its baseline")];
  }
  if (status.state === "unknown") return whyUnknown(status);
  if (status.state === "healthy") {
    const blind = Object.keys(status.not_assessed).map((fault) => label(fault).toLowerCase());
    return ["No fault found", blind.length && h("small", `Not assessed: ${blind.join(", ")}`)];
  }
  return criticalFirst(status.faults.map((fault) => ({ fault, level: status.severities[fault] }))).map(({ fault }) => {
    const found = status.assessed[fault];
    const remarks = [
      found ? found.evidence?.summary : "not assessed now",
      found?.forecast && `critical in about ${period(found.forecast.hours)}`,
      status.acknowledged.includes(fault) && "acknowledged",
      shelfOf(status, fault) && "shelved",
    ];
    return h("p", h("strong", label(fault)), h("small", capitalised(remarks.filter(Boolean).join(" · "))));
  });
}

function fleetRow(status, problems) {
  const { link } = status;
  const unsaid = problems.filter(({ subject, detail }) => subject === status.motor && detail !== link.problem);
  const scores = Object.values(status.assessed).map((found) => found.score);
  const top = Math.max(...scores);
  const flow = link.problem || !link.rate_hz ? "No usable data" : `${number(link.rate_hz, 4)} Hz`;
  return h(
    `tr.${gradeOf(status)}`,
    h("th", { scope: "row" }, motorLink(status.motor), simulatedTag(status)),
    h("td", badge(gradeOf(status))),
    h("td", finding(status), unsaid.map(({ detail }) => h("small.problem", `Monitor: ${detail}`))),
    h("td", scores.length && meter(top, top.toFixed(2))),
    h("td", flow, h("small", link.gaps ? count(link.gaps, "gap") : link.source)),
  );
}

function pastAlert({ alert, shelved, files }, withMotor) {
  const when = [localTime(alert.time), withMotor && h("p", motorLink(alert.motor)), shelved && h("small", "Shelved, not sent")];
  const links = Object.entries(files).map(([kind, href]) => {
    return h("a", { href, download: "" }, kind === "recording" ? "Waveform" : "Baseline");
  });
  return alertRow(alert, alert.severity, when, links);
}

function tally(motors, grades, suffix = "") {
  return grades.map((grade) => {
    const n = motors.filter((status) => gradeOf(status) === grade).length;
    return n && badge(grade, `${n} ${grade}${suffix}`);
  });
}

function fleetView({ motors, problems, undelivered }, { alerts }) {
  const names = new Set(motors.map((status) => status.motor));
  const headings = ["Motor", "State", "Finding", "Highest score", "Link"].map((text) => h("th", { scope: "col" }, text));
  const table = h("table.fleet", h("thead", h("tr", headings)), h("tbody", motors.map((status) => fleetRow(status, problems))));
  return [
    h("header.title", h("h1", count(motors.length, "motor")), h("p.tally", tally(motors, Object.keys(GRADES)))),
    notices([
      ...problems.filter(({ subject }) => !names.has(subject)).map(({ subject, detail }) => [h("strong", subject), `: ${detail}`]),
      ...Object.entries(undelivered).map(([sink, n]) => `Waiting for the ${sink} sink: ${count(n, "event")}`),
    ]),
    section("", "", motors.length ? h("div.card.flush", table) : h("p.card.muted", "No motor has sent data yet.")),
    alerts && alertSection("Latest alerts", "", alerts.map((past) => pastAlert(past, true))),
  ];
}

function standingAlarms({ status, alarms, faults }, history) {
  return criticalFirst(Object.values(alarms)).map((change) => {
    const { fault } = change;
    const found = status.assessed[fault];
    const seen = found?.evidence && found.score >= SUSPECT_SCORE;
    const now = seen ? { evidence: found.evidence, confidence: found.score, forecast: found.forecast } : { forecast: null };
    const raised = history?.find(({ alert }) => alert.fault === fault && alert.event === "raised");
    const shelf = shelfOf(status, fault);
    return alarmCard({ ...change, ...now }, faults.find(({ name }) => name === fault)?.critical ?? null, [
      raised && `Raised ${localTime(raised.alert.time)}`,
      !seen && `${found ? "Not seen" : "Not assessed"} now; the evidence is that of the last alert`,
      status.acknowledged.includes(fault) && "Acknowledged",
      shelf && `Shelved until ${localTime(shelf)}`,
    ]);
  });
}

function learningCard({ learning_progress: progress }) {
  return h(
    "article.card.progress",
    h("h2", "Learning the baseline"),
    meter(progress ?? 0, percent(progress ?? 0)),
    h("p.muted", "Keep the motor running through its usual speeds and loads. It must be healthy now. No fault is assessed until this is done."),
  );
}

function linkCard(link) {
  const whole = (n) => n.toLocaleString("en");
  return factCard("Link", [
    ["Source", link.source],
    ["Sample rate", link.rate_hz ? `${number(link.rate_hz, 4)} Hz` : "unknown"],
    ["Samples", whole(link.samples)],
    ["Gaps", whole(link.gaps)],
    ["Damaged frames", whole(link.damaged)],
    ["Samples lost on the way", whole(link.lost_samples)],
    ["Samples skipped by the agent", whole(link.dropped_samples)],
  ]);
}

function motorView({ motors }, { name, motor, missing, trends, alerts }) {
  const others = motors.filter((status) => status.motor !== name);
  const back = h("nav", h("a", { href: "#" }, "All motors"), tally(others, ["critical", "warning"], " elsewhere"));
  if (missing || !motor) {
    return [back, h("header.title", h("h1", name)), h("p.muted", missing ? "The agent has no motor of this name." : "Loading…")];
  }
  const { status } = motor;
  const learning = status.state === "learning";
  const cards = learning ? [learningCard(status)] : standingAlarms(motor, alerts);
  const remark = status.state === "unknown" && !status.problems.length ? whyUnknown(status) : !learning && coverage(status);
  const shelves = Object.entries(status.shelved).map(([fault, until]) => {
    return `alerts for ${fault === "*" ? "every fault" : label(fault).toLowerCase()} are shelved until ${localTime(until)}`;
  });
  const silent = status.link.problem;
  return [
    back,
    h("header.title", h("h1", name), badge(gradeOf(status)), simulatedTag(status), h("p.muted", remark)),
    section("", "", cards.length && h("div.stack", cards)),
    notices(status.problems, [...status.notes, ...shelves]),
    faultSection("", learning ? [] : motor.faults, status, trends),
    imageSection(Object.keys(status.assessed).length ? "" : "Not current: nothing is assessed now", motor.images, status.state === "fault"),
    waveformSection(silent ? "Not current: the last samples that arrived" : "The newest samples", motor.waveform),
    section("Details", "", h("div.grid", estimateCard(status.estimates), baselineCard(motor.baseline), linkCard(status.link))),
    alerts && alertSection(
      "Alert history",
      alerts.length === MOTOR_ALERTS && `The newest ${MOTOR_ALERTS}; "agent alerts" lists all`,
      alerts.map((past) => pastAlert(past, false)),
    ),
  ];
}

function render() {
  const { fleet, visit, lost, heardAt } = page;
  const alarmed = fleet?.motors.filter((status) => status.state === "fault").length;
  const state = lost ? "No connection" : alarmed && `${alarmed} in alarm`;
  document.title = [state, visit.name, fleet?.agent, "fluxwatch"].filter(Boolean).join(" · ");
  const age = heardAt ? `What you see is from ${localTime(heardAt)}, and may no longer be true.` : "";
  show(
    topBar(fleet?.agent, lost ? badge("unknown", "Not live") : h("span.muted", heardAt ? `Live · ${localTime(heardAt).slice(11)}` : "Connecting…")),
    h("div.lost", { role: "alert" }, lost && h("p", h("strong", `Lost the agent: ${lost}. `), `${age} Trying again.`)),
    h(lost ? "main.stale" : "main", fleet && (visit.name === null ? fleetView : motorView)(fleet, visit)),
  );
  if (document.querySelector("figure") && !lost) loadChartLibrary();
}

/** Only once a chart is wanted: it is large, and the fleet view has none. */
function loadChartLibrary() {
  if (document.getElementById("plotly")) return;
  const script = h("script", { id: "plotly", src: "static/plotly.min.js" });
  script.onload = drawCharts;
  script.onerror = () => script.remove();
  document.head.append(script);
}

addEventListener("hashchange", startVisit);
addEventListener("resize", drawCharts);
document.addEventListener("visibilitychange", () => {
  // A phone that wakes must not call an old picture live.
  if (page.heardAt && Date.now() - page.heardAt > POLL_MS + PATIENCE_MS) page.lost ??= "the page was asleep";
  render();
});
startVisit();
