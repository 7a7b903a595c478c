// Numbers, times and names, as people read them.
"use strict";

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const label = (name) => capitalised(name.replaceAll("_", " ").replace("inter turn", "inter-turn"));
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const number = (value, digits = 3) => value.toLocaleString("en", { maximumSignificantDigits: digits });
const amount = (value, unit) => `${number(value)} ${unit}`.replace(" %", "%").replace(/ x /, "× ").trim();
const seconds = (value) => `${value.toFixed(2)} s`;

/** No score is proof, so none is shown as 100%. */
const confidence = (fraction) => (fraction > 0.99 ? "over 99%" : `${Math.round(100 * fraction)}%`);

/** As "2030-01-31 14:05:09", on the reader's clock. */
function localTime(time) {
  const date = new Date(time);
  const shifted = new Date(date.getTime() - 60_000 * date.getTimezoneOffset());
  return shifted.toISOString().slice(0, 19).replace("T", " ");
}

function period(hours) {
  if (hours < 1) return `${Math.round(60 * hours)} min`;
  return hours < 72 ? `${number(hours, 2)} h` : `${number(hours / 24, 2)} days`;
}
