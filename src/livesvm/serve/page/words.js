// Numbers, times and counts as people read them.

const NOTHING = "–";
const DIGITS = 4;
const MOST_DECIMALS = 12;
const CELL_DIGITS = 7;
const NEARLY_NEVER = 0.01;

// To the decimal place that suits `scale`, so that figures shown together line up.
export function number(value, scale = value, digits = DIGITS) {
  if (value == null) return NOTHING;
  const wanted = scale ? digits - 1 - Math.floor(Math.log10(Math.abs(scale))) : 0;
  const decimals = Math.min(Math.max(wanted, 0), MOST_DECIMALS);
  const places = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", { ...places, signDisplay: "negative" }).replace("-", "−");
}

export function signed(value, scale, digits) {
  const text = number(value, scale, digits);
  return value > 0 && /[1-9]/.test(text) ? `+${text}` : text;
}

export function percent(share) {
  return share == null ? NOTHING : `${Math.round(100 * share)}%`;
}

// A prediction is never certain.
export function chance(share) {
  if (share < NEARLY_NEVER) return "under 1%";
  return share > 1 - NEARLY_NEVER ? "over 99%" : percent(share);
}

// A cell as it was given.
export function cell(value) {
  if (value == null) return NOTHING;
  return String(typeof value === "number" ? tidy(value) : value);
}

export function tidy(value, digits = CELL_DIGITS) {
  return Math.abs(value) >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits));
}

// A row's time stays in the plant's own clock, whatever the browser's zone.
export function rowTime(value) {
  const parts = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?/.exec(value);
  if (!parts) return cell(value);
  const [, day, clock, seconds = ":00"] = parts;
  return `${day} ${clock}${seconds === ":00" ? "" : seconds}`;
}

export function localTime(iso) {
  return new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

const COUNTS = new Map([
  ["added", (count) => `${counted(count, "row")} added`],
  ["labelled", (count) => `${counted(count, "result")} filled in`],
  ["corrected", (count) => `${counted(count, "row")} corrected`],
  ["unchanged", (count) => `${counted(count, "row")} already known`],
  ["aged_out", (count) => `${counted(count, "row")} too old to use`],
]);

// A phrase for each count of a change that is not zero.
export function outcomes(counts) {
  const phrase = ([name, count]) => COUNTS.get(name)?.(count) ?? `${count} ${name.replaceAll("_", " ")}`;
  return Object.entries(counts).filter(([, count]) => count > 0).map(phrase);
}
