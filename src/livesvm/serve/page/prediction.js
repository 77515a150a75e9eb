// One prediction, as the explanation and the what-if form both show it.

import { paragraph, tiles } from "./dom.js";
import { model } from "./model.js";
import { cell, chance, number } from "./words.js";

const VALUE_DIGITS = 3; // of the target's range

export function value(amount) {
  return model.hasClasses ? cell(amount) : number(amount, model.scale / 10, VALUE_DIGITS);
}

export function range(low, high) {
  return low == null || high == null ? "not known yet" : `${value(low)} to ${value(high)}`;
}

// `more` has further pairs of a caption and a value.
export function prediction(row, more = []) {
  const inSpec = model.of(row, "in_spec");
  const figures = tiles([
    ["Predicted", value(model.of(row, "predicted"))],
    model.hasClasses
      ? ["Chance of that", chance(model.of(row, `probability_${predictedClass(row)}`))]
      : ["Likely range", range(model.of(row, "low"), model.of(row, "high"))],
    inSpec != null && ["Chance in spec", chance(inSpec)],
    ...more,
  ]);
  const reason = row.unusual_reason || "It is unlike the rows that the model has learned.";
  return [figures, row.unusual_input && paragraph("message caution", `Unusual, so trust this less. ${reason}`)];
}

// As a column's name spells it: Python writes True and 1.0 where JavaScript writes true and 1.
function predictedClass(row) {
  const predicted = model.of(row, "predicted");
  const isSame = (name) =>
    typeof predicted === "number" ? Number(name) === predicted : name.toLowerCase() === String(predicted).toLowerCase();
  const names = model.each(row, "probability").map(([name]) => name);
  return names.includes(predicted) ? predicted : names.find(isSame);
}
