// What the page shows. The choices live in the address, so that a view can be reloaded or sent on.

import { choicesIn, hashOf } from "./address.js";

const MILLISECONDS_UNTIL_SAVED = 100; // browsers limit how often the address may change
const PALETTE = ["#3b7ddd", "#f08a24", "#22a06b", "#dd4b56", "#8f63d9", "#17a8b8", "#d95fb0", "#a3a021", "#9a6a45", "#76839a"];

export const choices = choicesIn(location.hash);
export const library = { folder: "", groups: [], note: "", command: "" };
export const changes = new EventTarget();
export const redraw = () => changes.dispatchEvent(new Event("change"));
let saving = null;

function stopSaving() {
  clearTimeout(saving);
  saving = null;
}

function save() {
  stopSaving();
  history.replaceState(null, "", hashOf(choices));
}

/** A choice that the browser's Back button undoes. */
export function choose(news) {
  if (saving) save();
  const before = hashOf(choices);
  Object.assign(choices, news);
  if (hashOf(choices) !== before) history.pushState(null, "", hashOf(choices));
  redraw();
}

/** Puts what is shown already into the address, without an entry in the browser's history. */
export function remember(news) {
  Object.assign(choices, news);
  stopSaving();
  saving = setTimeout(save, MILLISECONDS_UNTIL_SAVED);
}

/** One of many small changes, as by typing or with a slider. */
export function adjust(news) {
  remember(news);
  redraw();
}

addEventListener("popstate", () => {
  stopSaving();
  Object.assign(choices, choicesIn(location.hash));
  redraw();
});
addEventListener("beforeunload", () => saving && save());

/** The server numbers runs and groups as they appear, so each keeps its colour in every tab. */
export const colourOf = ({ order }) => PALETTE[order % PALETTE.length];

/** The groups with the runs that pass the filter, each with its colour. */
export function listed() {
  const words = choices.filter.toLowerCase().split(/\s+/);
  const hidden = new Set(choices.hidden);
  const groups = library.groups.map((group) => {
    const runs = group.runs.map((run) => ({ ...run, colour: colourOf(choices.grouped ? group : run), shown: !hidden.has(run.key) }));
    const matches = (run, word) => run.status.startsWith(word) || `${run.name} ${group.name} ${group.detail}`.toLowerCase().includes(word);
    return { ...group, colour: colourOf(group), runs: runs.filter((run) => words.every((word) => matches(run, word))) };
  });
  return groups.filter((group) => group.runs.length);
}

/** What gets a line in a chart, or a column in a table: each group, or each run. */
export function subjects() {
  return listed().flatMap((group) => {
    const runs = group.runs.filter((run) => run.shown);
    if (choices.grouped) return runs.length ? [{ ...group, runs }] : [];
    return runs.map((run) => ({ name: run.name, detail: "", colour: run.colour, runs: [run] }));
  });
}

export const shownRuns = () => subjects().flatMap((subject) => subject.runs);
