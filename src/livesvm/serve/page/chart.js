// The trend, drawn by Plotly.

import { model } from "./model.js";
import { range, value } from "./prediction.js";
import { cell, rowTime } from "./words.js";

const TICK_PIXELS = 110; // that an id on the axis needs
const TICK_CHARACTERS = 14;
const HOVER_CHARACTERS = 40;
const BAND_PIXELS = { least: 1, most: 9 };
const MARK_PIXELS = { crowded: 6, usual: 8 };
const CROWDED_PIXELS = 8; // between marks, under which they are made smaller
const CLASS_LANES = { predicted: 0.08, result: -0.08 }; // about a class's line, so that neither hides the other

// Gives the traces that were drawn. Zoom is kept for as long as `view` is the same.
export async function drawChart(place, points, view, onPick) {
  const isTimed = points.length > 0 && points.every((point) => point.time != null);
  const rows = points.map((point, at) => ({ ...point, x: isTimed ? point.time : at }));
  const classes = model.hasClasses ? classesOf(rows) : null;
  const traces = tracesOf(rows, classes, place.clientWidth).filter((trace) => trace.y.some((y) => y != null));
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true };
  const layout = {
    uirevision: view,
    showlegend: false,
    hovermode: "closest",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must still scroll the page
    margin: { l: 8, r: 8, t: 8, b: 8 },
    font: { family: getComputedStyle(place).fontFamily, color: colour("quiet") },
    hoverlabel: { bgcolor: "white", bordercolor: colour("quiet"), font: { color: colour("ink") }, align: "left" },
    xaxis: { ...axis, showgrid: false, tickangle: 0, ...(isTimed ? timeAxis(rows) : idAxis(rows, place)) },
    yaxis: { ...axis, ...(classes && classAxis(classes)) },
  };
  await Plotly.react(place, traces, layout, { displayModeBar: false, responsive: true });
  place.removeAllListeners("plotly_click");
  place.on("plotly_click", (event) => onPick(event.points[0].customdata));
  return traces;
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Plotly reads tags and entities in any label.
function plain(text, most) {
  const letters = [...String(text)];
  const short = letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function classesOf(rows) {
  const seen = rows.flatMap((row) => [row.predicted, row.result]).filter((each) => each != null);
  return [...new Set(seen)].sort((first, second) => (first < second ? -1 : 1));
}

function isMiss({ result, predicted, spec_low, spec_high }) {
  if (result == null) return false;
  if (model.hasClasses) return predicted != null && predicted !== result;
  return result < (spec_low ?? -Infinity) || result > (spec_high ?? Infinity);
}

function tracesOf(rows, classes, width) {
  const sizeAmong = (count) => (width / count < CROWDED_PIXELS ? MARK_PIXELS.crowded : MARK_PIXELS.usual);
  const resultSize = sizeAmong(rows.filter((row) => row.result != null).length);
  const height = (row, field) =>
    classes && row[field] != null ? classes.indexOf(row[field]) + CLASS_LANES[field] : row[field];
  const marks = (name, meta, chosen, field, marker) => ({
    name,
    meta,
    marker,
    mode: "markers",
    x: chosen.map((row) => row.x),
    y: chosen.map((row) => height(row, field)),
    customdata: chosen.map((row) => row.id),
    hovertext: chosen.map(hoverText),
    hoverinfo: "text",
  });
  const ring = { size: sizeAmong(rows.length), color: "white", line: { color: colour("accent"), width: 1.5 } };
  const dot = { size: resultSize - 1, color: colour("ink") };
  const cross = { size: resultSize + 1, color: colour("bad"), symbol: "x" };
  const misses = model.hasClasses ? "Result, not as predicted" : "Result out of spec";
  return [
    ...(classes ? [] : [band(rows, width / rows.length), limits(rows)]),
    marks("Predicted", "predicted", rows, "predicted", ring),
    marks("Result", "result", rows.filter((row) => !isMiss(row)), "result", dot),
    marks(misses, "miss", rows.filter(isMiss), "result", cross),
  ];
}

// A stroke for each row, since neighbours may be of different groups or have no range.
function band(rows, spacing) {
  const ranged = rows.filter((row) => row.low != null && row.high != null);
  const width = Math.min(Math.max(spacing - 1, BAND_PIXELS.least), BAND_PIXELS.most);
  return {
    name: "Likely range",
    meta: "range",
    mode: "lines",
    hoverinfo: "skip",
    line: { color: colour("band"), width },
    x: ranged.flatMap((row) => [row.x, row.x, row.x]),
    y: ranged.flatMap((row) => [row.low, row.high, null]),
  };
}

export function limitsDiffer(points) {
  return new Set(points.map((point) => `${point.spec_low}:${point.spec_high}`)).size > 1;
}

// Only limits that hold for every row are drawn, or one group's would be read as another's.
function limits(rows) {
  const levels = rows.length === 0 || limitsDiffer(rows) ? [] : [rows[0].spec_low, rows[0].spec_high];
  return {
    name: "Spec limit",
    meta: "limit",
    mode: "lines",
    hoverinfo: "skip",
    line: { color: colour("bad"), width: 1.25, dash: "5px,4px" },
    x: levels.flatMap(() => [rows[0].x, rows.at(-1).x, rows.at(-1).x]),
    y: levels.flatMap((level) => [level, level, null]),
  };
}

function hoverText(row) {
  const lines = [
    `${model.idName} ${row.id}`,
    row.group != null && String(row.group),
    row.time != null && rowTime(row.time),
    row.predicted != null && `Predicted ${value(row.predicted)}`,
    row.low != null && `Likely ${range(row.low, row.high)}`,
    row.spec_low != null && `Spec: at least ${cell(row.spec_low)}`,
    row.spec_high != null && `Spec: at most ${cell(row.spec_high)}`,
    row.result == null ? "No result yet" : `Result ${cell(row.result)}`,
  ];
  return lines.filter(Boolean).map((line) => plain(line, HOVER_CHARACTERS)).join("<br>");
}

function timeAxis(rows) {
  return { type: typeof rows[0].time === "number" ? "linear" : "date" };
}

function idAxis(rows, place) {
  const step = Math.ceil((rows.length * TICK_PIXELS) / Math.max(place.clientWidth, TICK_PIXELS));
  const ticked = rows.filter((row) => row.x % step === Math.floor(step / 2));
  const ticktext = ticked.map((row) => plain(row.id, TICK_CHARACTERS));
  return { type: "linear", tickvals: ticked.map((row) => row.x), ticktext };
}

function classAxis(classes) {
  const ticktext = classes.map((name) => plain(name, TICK_CHARACTERS));
  return { tickvals: [...classes.keys()], ticktext, range: [-0.5, classes.length - 0.5] };
}
