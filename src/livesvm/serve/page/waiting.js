// The newest rows that have no result yet.

import { button, byId, paragraph, show, table } from "./dom.js";
import { heldRows, model } from "./model.js";
import { value } from "./prediction.js";
import { counted, rowTime } from "./words.js";

const PAGE_ROWS = 8;
const MORE_ROWS = 50;
const MOST_ROWS = 1000;

let limit = PAGE_ROWS;

export async function showWaiting(onPick) {
  const { total, held } = await heldRows({ waiting: true, newest_first: true, limit });
  if (total === 0) return show(byId("waiting"), paragraph("quiet", "Every row has its result."));
  const [time] = model.named("time");
  const line = ({ id, row }) => [
    button(String(id), () => onPick(id), "link"),
    ...(time ? [rowTime(row[time])] : []),
    outlook(row),
  ];
  const showMore = () => {
    limit += MORE_ROWS;
    showWaiting(onPick);
  };
  show(
    byId("waiting"),
    paragraph("quiet", `${counted(total, "row")}, newest first.`),
    table([model.idName, ...(time ? [time] : []), "Predicted"], held.map(line)),
    total > held.length && limit < MOST_ROWS && button("Show more", showMore, "link more"),
  );
}

function outlook(row) {
  if (model.of(row, "status") === "no row yet") return "has only a result";
  return row[model.target] == null ? value(model.of(row, "predicted")) : "result is in"; // another target's is not
}
