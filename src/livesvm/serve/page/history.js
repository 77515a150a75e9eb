// The latest changes, and taking back the last one.

import { get, post } from "./api.js";
import { button, byId, clear, element, fill, notes, paragraph, show } from "./dom.js";
import { localTime, outcomes } from "./words.js";

const SHOWN_CHANGES = 6;
const KINDS = new Map([
  ["fit", "Model made"],
  ["update", "Data added"],
  ["settings", "Settings changed"],
  ["retune", "Settings chosen again"],
  ["confirm", "Results confirmed"],
  ["undo", "Undo"],
  ["forget", "Rows removed for good"],
]);

export function startHistory(onChange) {
  byId("undo").onclick = () => fill(byId("undoing"), () => offerUndo(onChange));
}

// Gives the latest change, other than logged predictions.
export async function showHistory() {
  const { changes } = await get("history", { logs: false, last: SHOWN_CHANGES });
  const entry = (change) => element("li", { className: change.undone ? "undone" : "" }, described(change));
  show(byId("history"), changes.toReversed().map(entry));
  return changes.at(-1);
}

function described({ number, kind, time, source, counts, undoes, undone }) {
  const details = [...outcomes(counts), undoes && `back to before change ${undoes}`, undone && "since undone"];
  return [
    element("strong", {}, KINDS.get(kind) ?? kind, source && source !== "HTTP" ? ` from ${source}` : null),
    element("span", {}, details.filter(Boolean).join(", ")),
    element("small", {}, `Change ${number}, ${localTime(time)}`),
  ];
}

async function offerUndo(onChange) {
  const { undone } = await post("undo", { dry_run: true });
  const confirm = async () => {
    const answer = await post("undo", { expect: undone }).finally(onChange);
    return [paragraph("message good", `Change ${undone[0].number} was undone.`), notes(answer)];
  };
  return element(
    "div",
    { className: "message caution" },
    paragraph("", "This will be undone:"),
    element("div", { className: "change" }, described(undone[0])),
    element(
      "div",
      { className: "actions" },
      button("Undo it", () => fill(byId("undoing"), confirm), "primary"),
      button("Keep it", () => clear(byId("undoing"))),
    ),
  );
}
