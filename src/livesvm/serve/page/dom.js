// Builds elements. Every string becomes a text node, so nothing from the plant's data is ever read as markup.

export function byId(id) {
  return document.getElementById(id);
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  show(made, ...children);
  return made;
}

// Children may be nested in lists. Those that are false, null or undefined are left out.
export function show(place, ...children) {
  place.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
}

export function paragraph(className, ...children) {
  return element("p", { className }, ...children);
}

export function problem(text) {
  return element("p", { className: "message bad", role: "alert" }, text);
}

const NAMES_A_ROUTE = /\b(GET|POST) \/[a-z]/;

// A message for the shift. From the first sentence that names a route, it is set apart for whoever can call one.
export function advice(message) {
  const sentences = message.split(/(?<=\.) /);
  const first = sentences.findIndex((sentence) => NAMES_A_ROUTE.test(sentence));
  if (first < 0) return message;
  const technical = sentences.splice(first).join(" ");
  return [sentences.join(" "), element("small", { className: "technical" }, `For the engineer: ${technical}`)];
}

const ROUTINE_NOTES = ["association", "lab_time", "new_class", "column_used"]; // nothing is amiss

export function notes(answer) {
  return answer.notes.map(({ kind, column, message }) => {
    const tuned = `With this, the model tunes itself again for ${column}.`;
    if (kind === "new_settings") return element("p", { className: "quiet", title: message }, tuned);
    return paragraph(ROUTINE_NOTES.includes(kind) ? "quiet" : "message caution", advice(message));
  });
}

export function button(text, onclick, className = "") {
  return element("button", { type: "button", className, onclick }, text);
}

export function table(names, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const head = element("thead", {}, line("th", names.map(breakable)));
  const body = element("tbody", {}, rows.map((cells) => line("td", cells)));
  return element("div", { className: "scrolls", tabIndex: 0 }, element("table", {}, head, body));
}

// A long name may break after an underscore, so that more columns fit.
function breakable(name) {
  return String(name).split(/(?<=_)/).map((part) => [part, element("wbr")]);
}

// Large figures, from pairs of a caption and a value.
export function tiles(pairs) {
  const tile = ([caption, value]) => element("div", {}, element("dt", {}, caption), element("dd", {}, value));
  return element("dl", { className: "tiles" }, pairs.filter(Boolean).map(tile));
}

// From pairs of a value and its text. The choice is kept if it is still there, and an open list is not disturbed.
export function setOptions(select, pairs) {
  const standing = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(standing) === JSON.stringify(pairs)) return;
  const chosen = select.value;
  show(select, pairs.map(([value, text]) => new Option(text, value, false, value === chosen)));
}

const latestWork = new WeakMap();

// Shows what `work` gives, or why it failed. A slow answer does not replace that of a later request.
export async function fill(place, work) {
  latestWork.set(place, work);
  place.ariaBusy = "true";
  place.inert = true; // so that a second click cannot send a change twice
  let content;
  try {
    content = await work();
  } catch (error) {
    content = problem(error.message);
  }
  if (latestWork.get(place) !== work) return;
  show(place, content);
  place.ariaBusy = "false";
  place.inert = false;
}

export function clear(place) {
  return fill(place, () => null);
}

export function onSubmit(form, handle) {
  form.onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}
