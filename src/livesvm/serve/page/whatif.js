// A prediction for values that are typed in. It is never logged, and is for when any dead time has passed.

import { post } from "./api.js";
import { byId, clear, element, fill, notes, onSubmit, show } from "./dom.js";
import { model } from "./model.js";
import { prediction } from "./prediction.js";
import { tidy } from "./words.js";

const MOST_LISTED = 30; // categories. With more, one is typed, and may be any that /columns left out
const TYPICAL_DIGITS = 4;

let fields = []; // each a column, its control, and the categories that it offers
let layout = null;
let shownTarget = null;

export function startWhatIf() {
  onSubmit(byId("try"), predict);
  byId("typical").onclick = startFromTypical;
  byId("inputs").oninput = clearAnswers;
}

// After the model or the target has changed. What has been typed stays, unless the inputs are others now.
export function followWhatIf() {
  const current = JSON.stringify(model.inputs.map(({ name, kind }) => [name, kind]));
  if (current !== layout) startFromTypical();
  else if (shownTarget !== model.target) clearAnswers();
  layout = current;
  shownTarget = model.target;
}

export function startFrom(id, row) {
  build((column) => row[column.name]);
  byId("start").textContent = `Starting from ${model.idName} ${id}. Nothing here is stored.`;
}

function startFromTypical() {
  build(({ kind, typical }) => (kind === "number" && typical != null ? tidy(typical, TYPICAL_DIGITS) : typical));
  byId("start").textContent = "Starting from typical values. Nothing here is stored.";
}

// An answer must not stand beside values that it is not for.
function clearAnswers() {
  clear(byId("tried"));
  clear(byId("suggested"));
}

function build(valueOf) {
  fields = model.inputs.map((column, at) => ({ column, ...controlFor(column, valueOf(column), `known-${at}`) }));
  const labelled = ({ column, control, list }) =>
    element("label", { className: column.kind }, column.name, control, list, element("small", {}, usual(column)));
  show(byId("inputs"), fields.map(labelled));
  clearAnswers();
}

function controlFor(column, value, listId) {
  const text = String(value ?? "");
  if (column.kind === "number") return { control: element("input", { type: "number", step: "any", value: text }) };
  if (!column.categories) return { control: element("input", { value: text }) };
  const known = column.categories.map(String);
  if (known.length > MOST_LISTED) {
    const control = element("input", { value: text });
    control.setAttribute("list", listId);
    return { control, list: element("datalist", { id: listId }, known.map((name) => new Option(name, name))) };
  }
  const options = [...new Set([...known, text])].map((name) => new Option(name, name, false, name === text));
  return { control: element("select", {}, options) };
}

function usual({ kind, low, high }) {
  if (kind !== "number" || low == null) return "";
  return `usually ${tidy(low, TYPICAL_DIGITS)} to ${tidy(high, TYPICAL_DIGITS)}`;
}

export function typedRow() {
  const valueOf = ({ type, value }) => {
    if (value === "") return null;
    return type === "number" ? Number(value) : value;
  };
  return Object.fromEntries(fields.map(({ column, control }) => [column.name, valueOf(control)]));
}

function predict() {
  return fill(byId("tried"), async () => {
    const answer = await post("predict", { rows: [typedRow()], log: false, settled: true });
    return [prediction(answer.rows[0]), notes(answer)];
  });
}
