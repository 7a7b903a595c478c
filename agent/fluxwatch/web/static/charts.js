// The charts, drawn by Plotly. A chart is a <figure> whose `figure` says what to draw.
"use strict";

const MIN_DIFFERENCE_DB = 3; // the scale is never narrower, so that noise stays pale
const QUANTITIES = { A: "Current", V: "Voltage", "rad/s": "Speed", "1/min": "Speed", rad: "Angle", "°C": "Temperature" };

const DATE_TICKS = {
  hoverformat: "%Y-%m-%d %H:%M:%S",
  tickformatstops: [
    { dtickrange: [null, 59_000], value: "%H:%M:%S" }, // by the milliseconds between ticks
    { dtickrange: [59_000, 6 * 3_600_000], value: "%H:%M" },
    { dtickrange: [6 * 3_600_000, 23 * 3_600_000], value: "%a %H:%M" },
    { dtickrange: [23 * 3_600_000, "M1"], value: "%e %b" },
    { dtickrange: ["M1", null], value: "%b %Y" },
  ],
};

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Plotly reads a few tags in its labels, links among them. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function axis(settings) {
  const line = colour("line");
  return { gridcolor: line, linecolor: line, zeroline: false, fixedrange: true, automargin: true, ...settings };
}

function chart(kind, description, data, layout) {
  const element = h("figure", { "data-kind": kind, role: "img", "aria-label": description });
  element.figure = {
    data,
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("muted"), font: { color: colour("ink") } },
      showlegend: false,
      dragmode: false,
      ...layout,
    },
  };
  return element;
}

const drawnCharts = new Map();

function drawCharts() {
  if (!window.Plotly) return;
  for (const element of drawnCharts.keys()) {
    if (element.isConnected) continue;
    Plotly.purge(element);
    drawnCharts.delete(element);
  }
  for (const element of document.querySelectorAll("figure")) {
    const { data, layout } = element.figure;
    const size = { width: element.clientWidth, height: element.clientHeight };
    const wanted = JSON.stringify([data, { ...layout, ...size }]);
    if (drawnCharts.get(element) === wanted) continue;
    drawnCharts.set(element, wanted);
    Plotly.react(element, ...JSON.parse(wanted), { displayModeBar: false }); // a copy: Plotly writes to it
  }
}

/** A fault's size over time against its levels, or its score where it has no size. */
function trendChart(fault, trends, unit, level) {
  const sizes = trends.severities[fault.name];
  const y = sizes ?? trends.scores[fault.name];
  const known = (y ?? []).filter((value) => value !== null);
  if (known.length < 2) return null;
  const levels = ["warning", "critical"].filter((name) => sizes && fault[name]);
  const top = sizes ? Math.max(...known, ...levels.map((name) => fault[name]), 1) : 1;
  const bottom = Math.min(...known, 0);
  const margin = 0.08 * (top - bottom);
  const dated = typeof trends.time[0] === "string";
  const what = sizes ? unit.replace(/^x /, "× ") || "size" : "score";
  const trace = {
    x: dated ? trends.time.map(localTime) : trends.time,
    y,
    mode: known.length < 25 ? "lines+markers" : "lines",
    line: { color: colour(level ?? "trace"), width: level ? 2 : 1.5 },
    marker: { size: 4 },
    hovertemplate: "%{y:.3~f}<extra></extra>",
  };
  const note = (text, place) => ({ text, showarrow: false, xref: "paper", yanchor: "bottom", borderpad: 0, ...place });
  return chart("trend", `${label(fault.name)}: ${what} over time`, [trace], {
    margin: { l: 28, r: 20, t: 20, b: 20 },
    hovermode: "x",
    xaxis: axis({ showgrid: false, showline: true, nticks: 4, tickangle: 0, ...(dated ? DATE_TICKS : { ticksuffix: " s" }) }),
    yaxis: axis({ range: [bottom - margin, top + margin], nticks: 5 }),
    shapes: levels.map((name) => ({
      type: "line", xref: "paper", x0: 0, x1: 1, y0: fault[name], y1: fault[name],
      line: { color: colour("muted"), width: 1, dash: "dot" },
    })),
    annotations: [
      note(plain(what), { x: 0, xanchor: "left", yref: "paper", y: 1, yshift: 4 }),
      ...levels.map((name) => note(`${name} ${number(fault[name])}`, { x: 1, xanchor: "right", y: fault[name] })),
    ],
  });
}

const isDifference = (image) => image.title.startsWith("Difference");
const valuesOf = (images) => images.flatMap((image) => image.values.flat()).filter((value) => value !== null);
const largestMagnitude = (image) => valuesOf([image]).reduce((a, b) => Math.max(a, Math.abs(b)), 0);

function imageAxis(values, title) {
  const ratios = values.slice(1).map((value, index) => value / values[index]);
  const geometric = values.length > 2 && values[0] > 0 && ratios.every((r) => Math.abs(r / ratios[0] - 1) < 1e-3);
  const scale = geometric ? { type: "log", nticks: 5, tickformat: "~g", dtick: values.at(-1) / values[0] > 100 ? 1 : undefined } : {};
  return axis({ ...scale, showgrid: false, ticks: "outside", ticklen: 3, tickangle: 0, title: { text: plain(title), standoff: 6 } });
}

/** Contours carry their values, so nothing rests on the shade. Images of one unit share a scale. */
function imageChart(image, all, alarmed) {
  let low, high, colorscale;
  if (isDifference(image)) {
    high = Math.max(Math.ceil(largestMagnitude(image)), image.unit === "dB" ? MIN_DIFFERENCE_DB : 1);
    low = -high;
    const [below, above] = (alarmed ? ["below", "above"] : ["shade-high", "shade-high"]).map(colour);
    colorscale = [[0, below], [0.45, colour("shade-low")], [0.55, colour("shade-low")], [1, above]];
  } else {
    const peers = valuesOf(all.filter((each) => each.unit === image.unit && !isDifference(each)));
    [low, high] = [peers.reduce((a, b) => Math.min(a, b), Infinity), peers.reduce((a, b) => Math.max(a, b), -Infinity)];
    colorscale = [[0, colour("shade-low")], [1, colour("shade-high")]];
  }
  const rough = (high - low || 1) / 12;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const size = decade * [1, 2, 5, 10].find((step) => step * decade >= rough);
  const shift = isDifference(image) ? size / 2 : 0; // no line at zero, where it would trace the noise
  const trace = {
    type: "contour", x: image.x, y: image.y, z: image.values, zmin: low, zmax: high, colorscale,
    contours: {
      start: size * Math.floor(low / size) + shift, end: high, size,
      showlabels: true, labelfont: { size: 10, color: colour("ink") },
    },
    line: { color: colour("muted"), width: 0.5 },
    colorbar: { thickness: 8, outlinewidth: 0, xpad: 4, ypad: 0, tick0: 0, dtick: 2 * size },
    hovertemplate: "%{z:.2f} at %{x:.3~g}, %{y:.3~g}<extra></extra>",
  };
  return chart("image", image.title, [trace], {
    margin: { l: 52, r: 48, t: 6, b: 38 },
    xaxis: imageAxis(image.x, image.x_label),
    yaxis: imageAxis(image.y, image.y_label),
  });
}

/** One chart for each unit, as [title, chart]. Channels differ by dash as well as by shade. */
function waveformCharts(waveform) {
  const byUnit = new Map();
  for (const [name, { unit, values }] of Object.entries(waveform.channels)) {
    if (unit !== "rad") byUnit.set(unit, [...(byUnit.get(unit) ?? []), { name, values }]);
  }
  const brief = waveform.t[0] > -1;
  const x = waveform.t.map((t) => (brief ? 1000 * t : t));
  return [...byUnit].map(([unit, channels]) => {
    const title = `${QUANTITIES[unit] ?? "Other"}, ${unit}`;
    const traces = channels.map(({ name, values }, index) => ({
      x, y: values, name: plain(name), mode: "lines", hovertemplate: "%{y:.4~g}",
      line: { width: 1.2, color: colour(["ink", "faint", "trace"][index % 3]), dash: ["solid", "solid", "dot"][index % 3] },
    }));
    return [title, chart("waveform", title, traces, {
      margin: { l: 40, r: 16, t: 22, b: 20 },
      hovermode: "x unified",
      showlegend: true,
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      xaxis: axis({ showgrid: false, showline: true, nticks: 4, tickangle: 0, ticksuffix: brief ? " ms" : " s" }),
      yaxis: axis({ nticks: 5 }),
    })];
  });
}
