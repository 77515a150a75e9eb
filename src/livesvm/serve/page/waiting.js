// The newest rows that have no result yet.

import { button, byId, fill, paragraph, show, table } from "./dom.js";
import { heldRows, model } from "./model.js";
import { value } from "./prediction.js";
import { counted, rowTime } from "./words.js";

const PAGE_ROWS = 8;
const MORE_ROWS = 50;
const MOST_ROWS = 1000;

let limit = PAGE_ROWS;

// `count` rows wait for the target's result. The list also has those that wait for another's, or for their inputs.
export async function showWaiting(count, onPick) {
  show(byId("waiting"), await listOf(count, onPick));
}

async function listOf(count, onPick) {
  const held = (await heldRows({ waiting: true, last: limit + 1 })).reverse(); // one more, to tell if there are more
  if (held.length === 0) return paragraph("empty", "No row is waiting.");
  const [time] = model.named("time");
  const line = ({ id, row }) => [
    button(String(id), () => onPick(id), "link"),
    ...(time ? [rowTime(row[time])] : []),
    outlook(row),
  ];
  const showMore = () => {
    limit += MORE_ROWS;
    fill(byId("waiting"), () => listOf(count, onPick));
  };
  return [
    paragraph("quiet", `${counted(count, "row")}, newest first.`),
    table([model.idName, ...(time ? [time] : []), "Predicted"], held.slice(0, limit).map(line)),
    held.length > limit && limit < MOST_ROWS && button("Show more", showMore, "link more"),
  ];
}

function outlook(row) {
  if (model.of(row, "status") === "no row yet") return "has only a result";
  return row[model.target] == null ? value(model.of(row, "predicted")) : "result is in"; // another target's is not
}
