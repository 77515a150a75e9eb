// Why one row gets its prediction.

import { post } from "./api.js";
import { byId, element, fill, notes, onSubmit, paragraph, show, table } from "./dom.js";
import { heldRows, model } from "./model.js";
import { prediction, value } from "./prediction.js";
import { startFrom } from "./whatif.js";
import { cell, percent, rowTime, signed } from "./words.js";

const SIMILAR_ROWS = 5;
const MOST_SHARES = 8;
const SHARE_DIGITS = 3;

let chosen = null;
let basis = null;

export function startExplanation() {
  onSubmit(byId("find"), () => explain(byId("row-id").value.trim()));
}

export async function explain(id) {
  chosen = id;
  byId("row-id").value = id;
  await fill(byId("explanation"), () => explanationOf(id, true));
  byId("why").scrollIntoView({ block: "nearest" });
}

// Worked out again only when the model has learned something, or the target is another.
export async function followExplanation(latestChange) {
  const current = JSON.stringify([model.target, latestChange]);
  if (current === basis) return;
  basis = current;
  byId("row-id").placeholder = model.named("id").length ? model.idName : "row number";
  if (chosen != null) return fill(byId("explanation"), () => explanationOf(chosen, false));
  show(byId("explanation"), paragraph("empty", "Click a point on the chart or a waiting row, or type an id."));
}

async function explanationOf(id, isNewChoice) {
  const held = await heldRows({ id, last: 1 });
  if (held.length === 0) throw new Error(`The model no longer holds ${id}.`);
  const { row } = held[0];
  if (model.of(row, "status") === "no row yet") throw new Error(`Only the result of ${id} has come, not its inputs.`);
  if (isNewChoice) startFrom(id, row);
  // One more, since the row itself is among them.
  const answer = await post("predict", { rows: [row], explain: true, similar: SIMILAR_ROWS + 1, log: false });
  const [explained] = answer.rows;
  const result = row[model.target];
  const then = model.of(row, "predicted");
  return [
    element("h3", { className: "subject" }, `${model.idName} ${id}`),
    prediction(explained, [result != null && ["Result", cell(result)]]),
    notes(answer),
    paragraph(
      "quiet",
      "This is the model as it stands now, with all that it has learned since.",
      then != null && ` When the row came in, it predicted ${value(then)}.`,
    ),
    shares(explained, row),
    similar(explained, held[0].id),
  ];
}

function shares(explained, row) {
  const label = (name) => {
    if (Object.hasOwn(row, name)) return [name, " ", element("b", {}, rowTime(row[name]))];
    return "Recent drift"; // the one share that is no column's
  };
  const all = model.each(explained, "from").map(([name, share]) => [label(name), share]);
  all.sort(([, first], [, second]) => Math.abs(second) - Math.abs(first));
  const rest = all.splice(MOST_SHARES);
  if (rest.length) all.push([`The other ${rest.length}`, rest.reduce((sum, [, share]) => sum + share, 0)]);
  const largest = Math.max(...all.map(([, share]) => Math.abs(share))) || 1;
  const line = ([name, share]) => {
    const bar = element("i", { className: share < 0 ? "down" : "up" });
    bar.style.width = `${(50 * Math.abs(share)) / largest}%`;
    const amount = model.hasClasses ? `${signed(100 * share, 1, 1)}%` : signed(share, model.scale / 10, SHARE_DIGITS);
    return element("li", {}, element("span", {}, name), element("span", {}, bar), amount);
  };
  const typical = model.of(explained, "typical");
  const title = model.hasClasses
    ? `What moves the chance from a typical ${percent(typical)}`
    : `What moves it from a typical ${value(typical)}`;
  return [element("h3", {}, title), element("ul", { className: "bars signed" }, all.map(line))];
}

function similar({ similar_ids: ids, similar_rows: rows }, ownId) {
  const names = [model.target, ...model.inputs.map((column) => column.name)];
  const lines = rows.map((row, at) => [String(ids[at]), ...names.map((name) => rowTime(row[name]))]);
  const others = lines.filter(([id]) => id !== String(ownId)).slice(0, SIMILAR_ROWS);
  return others.length > 0 && [element("h3", {}, "The most similar rows"), table([model.idName, ...names], others)];
}
