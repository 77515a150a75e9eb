// Starts the page, and keeps it up to date.

import { get } from "./api.js";
import { byId, setOptions } from "./dom.js";
import { explain, followExplanation, startExplanation } from "./explanation.js";
import { showAlarms, showHealth } from "./health.js";
import { showHistory, startHistory } from "./history.js";
import { model } from "./model.js";
import { askForToken } from "./signin.js";
import { followSuggestion, startSuggestion } from "./suggestion.js";
import { showTrend, startTrend } from "./trend.js";
import { startUpload } from "./upload.js";
import { showWaiting } from "./waiting.js";
import { followWhatIf, startWhatIf } from "./whatif.js";

const REFRESH_MS = 10_000;
const PATIENCE_MS = 30_000; // before a silent service counts as gone

let shownStatus = null;
let checkedAt = null;
let queue = Promise.resolve();

// One at a time, so that an old answer cannot replace a newer one.
function refresh() {
  queue = queue.then(update).then(sayChecked, recover);
  return queue;
}

function redraw() {
  shownStatus = null;
  return refresh();
}

async function update() {
  const status = await get("status", {}, AbortSignal.timeout(PATIENCE_MS));
  const text = JSON.stringify(status); // not just its version: results become overdue with no change
  if (text === shownStatus) return;
  shownStatus = text;
  model.columns = (await get("columns")).columns;
  chooseTarget(status);
  document.querySelector("main").hidden = false;
  showAlarms(status.alarms);
  const health = status.targets[model.target];
  showHealth(health, status.alarms);
  followWhatIf();
  followSuggestion();
  await Promise.all([showTrend(), showWaiting(health.rows_waiting, explain), showHistory().then(followExplanation)]);
}

function chooseTarget(status) {
  const names = model.named("target");
  const select = byId("target");
  setOptions(select, names.map((name) => [name, name]));
  select.hidden = names.length === 1;
  model.target = select.value;
  model.hasClasses = status.targets[model.target].task === "classification";
  byId("title").textContent = select.hidden ? model.target : "Property";
  document.title = `${status.alarms.length ? "⚠ " : ""}${model.target} · livesvm`;
}

function sayChecked() {
  checkedAt = new Date().toLocaleTimeString("en-GB");
  byId("checked").textContent = `Checked at ${checkedAt}`;
  byId("offline").hidden = true;
}

async function recover(error) {
  shownStatus = null;
  if (error.status === 401) {
    document.querySelector("main").hidden = true;
    await askForToken("Ask whoever started it. The token is kept until you close this tab.");
    return update().then(sayChecked, recover);
  }
  byId("offline").textContent = error.message + (checkedAt ? ` What you see is from ${checkedAt}.` : "");
  byId("offline").hidden = false;
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

startTrend(redraw, explain);
startExplanation();
startWhatIf();
startSuggestion();
startUpload(refresh);
startHistory(refresh);
byId("target").onchange = redraw;
document.addEventListener("visibilitychange", () => document.hidden || refresh());
keepFresh();
