// The trend's card: which rows are charted, and the key.

import { get } from "./api.js";
import { drawChart, limitsDiffer } from "./chart.js";
import { byId, element, setOptions, show } from "./dom.js";
import { model } from "./model.js";

const ALL_GROUPS = "";
const NARROW = "(max-width: 600px)";

let points = [];
let pick = null;

export function startTrend(reload, onPick) {
  pick = onPick;
  if (matchMedia(NARROW).matches) byId("count").selectedIndex = 0;
  byId("count").onchange = reload;
  byId("group").onchange = draw;
}

export async function showTrend() {
  const { targets } = await get("trend", { count: byId("count").value });
  points = targets[model.target];
  const groups = [...new Set(points.map(groupOf))].filter((group) => group !== ALL_GROUPS).sort();
  const [name] = model.named("group");
  setOptions(byId("group"), [[ALL_GROUPS, `Every ${name}`], ...groups.map((group) => [group, group])]);
  byId("group").hidden = groups.length === 0;
  await draw();
}

function groupOf(point) {
  return String(point.group ?? ALL_GROUPS);
}

async function draw() {
  const group = byId("group").value;
  const shown = points.filter((point) => group === ALL_GROUPS || groupOf(point) === group);
  const view = JSON.stringify([model.target, group, byId("count").value]);
  const drawn = await drawChart(byId("chart"), shown, view, pick);
  show(byId("legend"), drawn.map(({ name, meta }) => element("li", { className: meta }, name)));
  show(
    byId("trend-hint"),
    shown.every((point) => point.predicted == null) && "Predictions appear here as new rows come in. ",
    limitsDiffer(shown) && `Choose one ${model.named("group")} to see its spec limits. `,
    "Click a point to see why.",
  );
}
