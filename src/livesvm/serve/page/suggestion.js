// The smallest change to the what-if form's values that reaches an aim.

import { post } from "./api.js";
import { byId, clear, element, fill, notes, onSubmit, paragraph, show, table, tiles } from "./dom.js";
import { model } from "./model.js";
import { range, value } from "./prediction.js";
import { typedRow } from "./whatif.js";
import { cell, tidy } from "./words.js";

const SUGGESTED_DIGITS = 4;

let layout = null;

export function startSuggestion() {
  onSubmit(byId("aim"), () => fill(byId("suggested"), suggestion));
  byId("aim").oninput = () => clear(byId("suggested"));
}

// After the model or the target has changed.
export function followSuggestion() {
  const names = model.inputs.filter((each) => each.kind === "number" && each.role === "input").map((each) => each.name);
  const current = JSON.stringify([model.target, names]);
  byId("aiming").hidden = model.hasClasses || names.length === 0;
  if (current === layout) return;
  layout = current;
  byId("aim").reset();
  const tick = (name) => element("label", {}, element("input", { type: "checkbox", value: name }), name);
  show(byId("vary"), names.map(tick));
}

function aim() {
  const low = byId("aim-low").value;
  const high = byId("aim-high").value;
  if (!low && !high) throw new Error("Give an aim: at least, at most, or both.");
  return `${model.target}=${low === high ? low : `${low}:${high}`}`;
}

async function suggestion() {
  const aims = [aim()];
  const vary = [...byId("vary").querySelectorAll(":checked")].map((tick) => tick.value);
  if (vary.length === 0) throw new Error("Tick at least one input that may change.");
  if (!byId("try").reportValidity()) throw new Error("One of the values under “What if?” is not a number.");
  const given = typedRow();
  const answer = await post("suggest", { rows: [given], aim: aims, vary });
  const [row] = answer.rows;
  const suggested = (name) => row[`${name}_suggested`];
  const line = (name) => [name, cell(given[name]), cell(suggested(name) && tidy(suggested(name), SUGGESTED_DIGITS))];
  return [
    paragraph(`message ${row.reaches_aim ? "good" : "caution"}`, row.suggestion),
    row.reaches_aim && table(["Input", "Now", "Suggested"], vary.map(line)),
    row.reaches_aim && tiles([
      ["Predicted now", value(model.of(row, "predicted"))],
      ["After the change", value(model.of(row, "expected"))],
      ["Likely range", range(model.of(row, "expected_low"), model.of(row, "expected_high"))],
    ]),
    notes(answer),
  ];
}
