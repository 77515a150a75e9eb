// Adding a file: a dry run is shown first, and then the same bytes are sent for good.

import { send } from "./api.js";
import { button, byId, clear, element, fill, notes, paragraph, table } from "./dom.js";
import { cell, counted, outcomes } from "./words.js";

// By the file's name, since Windows tells a browser that a CSV file is a workbook.
const WORKBOOKS = new Map([
  ["xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"],
  ["xlsm", "application/vnd.ms-excel.sheet.macroenabled.12"],
  ["xlsb", "application/vnd.ms-excel.sheet.binary.macroenabled.12"],
  ["xls", "application/vnd.ms-excel"],
  ["ods", "application/vnd.oasis.opendocument.spreadsheet"],
]);

export function startUpload(onChange) {
  byId("upload").onchange = () => fill(byId("preview"), () => preview(onChange));
  // Or choosing a file again, once it has been mended, would not count as a change.
  byId("file").onclick = cancel;
}

function cancel() {
  byId("file").value = "";
  clear(byId("preview"));
}

async function preview(onChange) {
  const [file] = byId("file").files;
  if (!file) return null;
  const bytes = await file.arrayBuffer();
  const type = WORKBOOKS.get(file.name.split(".").pop().toLowerCase()) ?? "text/csv";
  const query = { name: file.name, lab: byId("file-kind").value === "lab", encoding: byId("encoding").value };
  const answer = await send("learn", { ...query, dry_run: true }, bytes, type);
  const confirm = async () => {
    const done = await send("learn", query, bytes, type);
    byId("file").value = "";
    onChange();
    return [paragraph("message good", `Added ${file.name}: ${summary(done)}.`), notes(done)];
  };
  const { rows, columns, first } = answer.read;
  return [
    paragraph("message", element("strong", {}, "Nothing has changed yet. "), `If you add it: ${summary(answer)}.`),
    notes(answer),
    element("h3", {}, `${file.name} has ${counted(rows, "row")}, and starts`),
    table(columns, first.map((cells) => cells.map(cell))),
    element(
      "div",
      { className: "actions" },
      button("Add to the model", () => fill(byId("preview"), confirm), "primary"),
      button("Cancel", cancel),
    ),
  ];
}

function summary(answer) {
  const counts = Object.entries(answer).filter(([, count]) => typeof count === "number");
  const waiting = answer.notes.find((note) => note.kind === "unmatched_result");
  const unmatched = waiting ? [`${counted(waiting.ids.length, "result")} with no row yet`] : [];
  return [...outcomes(Object.fromEntries(counts)), ...unmatched].join(", ") || "no row changes";
}
