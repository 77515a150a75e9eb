// Alarms, and the recent error beside that of simple guesses.

import { advice, byId, element, paragraph, show, table, tiles } from "./dom.js";
import { model } from "./model.js";
import { counted, number, percent, rowTime, signed } from "./words.js";

const ERROR_DIGITS = 3;
const ALARMS = new Map([
  ["shift", "Results have shifted"],
  ["lost_skill", "Predictions have got worse"],
  ["suspect_results", "Some results look wrong"],
  ["stuck_sensor", "A sensor is stuck"],
  ["missing_sensor", "A sensor is missing"],
  ["drifting_sensor", "A sensor is drifting"],
  ["overdue_results", "Results are overdue"],
]);
const BASELINES = new Map([
  ["mean", "The average"],
  ["group_mean", "Its group's average"],
  ["persistence", "The last result"],
]);
const VERDICTS = {
  wins: { tone: "good", headline: "It does better than simple guesses." },
  ties: { tone: "caution", headline: "It does no better than a simple guess." },
  loses: { tone: "bad", headline: "It does worse than a simple guess." },
  unknown: { tone: "", headline: "There are too few results to tell yet." },
};

export function showAlarms(alarms) {
  show(byId("alarms"), alarms.length ? alarms.map(alarm) : paragraph("message good", "No alarms."));
}

function alarm({ kind, message, since }) {
  const isSaid = since == null || message.includes(since);
  const title = `${ALARMS.get(kind) ?? "Alarm"}${isSaid ? "" : `, since ${rowTime(since)}`}. `;
  return paragraph("message bad", element("strong", {}, title), advice(message));
}

export function showHealth({ verdict, recent, baselines, groups }, alarms) {
  const { tone, headline } = VERDICTS[verdict.outcome];
  const otherTargets = model.named("target").filter((name) => name !== model.target);
  const isInDoubt = tone === "good" && alarms.some(({ column }) => !otherTargets.includes(column));
  const open = byId("health").querySelector("details")?.open ?? false;
  const detail = [paragraph("quiet", verdict.words), byGroup(groups, recent)];
  const words = [element("strong", {}, headline), " ", advice(verdict.next_step)];
  show(
    byId("health"),
    paragraph(`message ${isInDoubt ? "caution" : tone}`, words),
    recent.rows > 0 && [figures(recent), comparison(recent, baselines)],
    element("details", { open }, element("summary", {}, "More detail"), detail),
  );
}

function figures(recent) {
  if (model.hasClasses) return tiles([["Right", percent(recent.accuracy)]]);
  return tiles([
    ["Typical error", number(recent.rmse, recent.rmse, ERROR_DIGITS)],
    ["Average offset", signed(recent.bias, recent.rmse, ERROR_DIGITS)],
    recent.coverage != null && ["Within range", percent(recent.coverage)],
  ]);
}

function errorOf(scores) {
  if (!model.hasClasses) return scores.rmse;
  return scores.accuracy == null ? null : 1 - scores.accuracy;
}

function errorText(error, recent) {
  return model.hasClasses ? percent(error) : number(error, recent.rmse, ERROR_DIGITS);
}

function comparison(recent, baselines) {
  const others = Object.entries(baselines).map(([name, scores]) => [baselineName(name, scores), errorOf(scores)]);
  const errors = [["This model", errorOf(recent)], ...others].filter(([, error]) => error != null);
  const largest = Math.max(...errors.map(([, error]) => error)) || 1;
  const line = ([name, error], at) => {
    const bar = element("i", { className: at === 0 ? "up" : "" });
    bar.style.width = `${(100 * error) / largest}%`;
    return element("li", {}, element("span", {}, name), element("span", {}, bar), errorText(error, recent));
  };
  const what = model.hasClasses ? "Share wrong" : "Typical error";
  return [
    element("h3", {}, `${what} on the last ${counted(recent.rows, "result")}, beside simple guesses`),
    element("ul", { className: "bars" }, errors.map(line)),
  ];
}

function baselineName(name, scores) {
  const words = BASELINES.get(name) ?? scores.words;
  return model.hasClasses ? words.replace("average", "usual result") : words;
}

function byGroup(groups, recent) {
  const line = ([name, scores]) => [name, scores.rows, errorText(errorOf(scores), recent)];
  const lines = Object.entries(groups).map(line);
  const [group] = model.named("group");
  const names = [group, "Results", model.hasClasses ? "Wrong" : "Typical error"];
  return lines.length > 0 && table(names, lines);
}
