// What every view uses: elements, numbers as text, and requests.

export const byId = (id) => document.getElementById(id);

/** The only way that this page makes elements. Strings among the children stay text. */
export function make(tag, { colour, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  if (colour) element.style.setProperty("--colour", colour);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const swatch = (colour) => make("i", { className: "swatch", colour });
/** The pieces of a name or a path, with a place to break the line after each. */
export const breakable = (text) => text.split(/(?<=[._/])(?!\d)/).flatMap((piece) => [piece, make("wbr")]);
/** A name is never cut short, since two may differ only at their ends. */
export const wrapped = (text, more = "") => make("span", { className: `wraps ${more}` }, ...breakable(text));
export const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const formatter = (options) => new Intl.NumberFormat("en", options).format;
export const whole = formatter({ maximumFractionDigits: 0 });
export const short = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const plain = formatter({ maximumSignificantDigits: 4 });

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e7 || (size && size < 1e-3)) return Number(value.toPrecision(3)).toExponential();
  return size >= 1000 ? whole(value) : plain(value);
}

export function duration(seconds) {
  if (seconds < 60) return `${short(seconds)} s`;
  const rounded = Math.round(seconds);
  const parts = [[rounded / 3600, "h"], [(rounded % 3600) / 60, "min"], [rounded % 60, "s"]];
  const said = parts.filter(([count]) => count >= 1).slice(0, 2);
  return said.map(([count, unit]) => `${Math.floor(count)} ${unit}`).join(" ");
}

/** GET, or POST if there is a body. */
export async function ask(address, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(address, body && { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Says whether its argument differs from the one before, so that a view redraws only for news. */
export function changeDetector() {
  let before;
  return (value) => before !== (before = JSON.stringify(value));
}

/** Sets a control's value only if it differs, so that the caret or an open list stays. */
export function setValue(control, value) {
  if (control.value !== value) control.value = value;
}

/** The content of a view that has nothing to show. */
export const explanation = (title, ...words) => [make("h2", {}, title), make("p", {}, ...words)];
