// What the parts of the page share: the model's columns, and the target that is being looked at.

import { get } from "./api.js";

export const model = {
  columns: [],
  target: null,
  hasClasses: false,

  get inputs() {
    return this.columns.filter((column) => column.is_input);
  },

  named(role) {
    return this.columns.filter((column) => column.role === role).map((column) => column.name);
  },

  // What a row is called: its id columns, or else just "row".
  get idName() {
    return this.named("id").join("|") || "row";
  },

  // A size to round the target's values by.
  get scale() {
    const { low, high } = this.columns.find((column) => column.name === this.target);
    return high - low || high || 1;
  },

  // One of the target's columns in an answer, such as "predicted".
  of(row, suffix) {
    return row[`${this.target}_${suffix}`];
  },

  // The names and values of the target's columns with a prefix, such as "from".
  each(row, prefix) {
    const start = `${this.target}_${prefix}_`;
    const found = Object.entries(row).filter(([name]) => name.startsWith(start));
    return found.map(([name, value]) => [name.slice(start.length), value]);
  },
};

// The rows that a query picks, each with its id.
export async function heldRows(query) {
  const { rows, ids } = await get("rows", { ...query, details: true });
  return rows.map((row, at) => ({ id: ids ? ids[at] : row[model.idName], row }));
}
