// The charts: one large for the chosen signals, and a small one for each signal.

import { USUAL } from "./address.js";
import { drawOverlay, styleOf } from "./overlay.js";
import { ask, byId, changeDetector, make, plural, theme, wrapped } from "./page.js";
import { untilReleased } from "./pointer.js";
import { adjust, choices, choose, redraw, subjects } from "./state.js";

const SECONDS_OF_READING = 0.3;
const hasChanged = changeDetector();
const chipsHaveChanged = changeDetector();
const cards = new Map();
const inSight = new Set();
let sampled = 0;
let known;
let usual = ["return", "evaluation return"];

/** Only the charts in sight are asked for. */
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target.signal);
  redraw();
});

byId("axis").onclick = ({ target }) => target.value && choose({ axis: target.value, span: [] });
byId("smoothing").oninput = ({ target }) => adjust({ smoothing: target.valueAsNumber });
byId("unzoom").onclick = () => choose({ span: [] });

function dashSample({ colour, dash }) {
  const svg = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const sample = svg("svg", { width: 20, height: 2 });
  sample.append(svg("path", { d: "M0 1h20", stroke: colour ?? "currentColor", "stroke-width": 2, "stroke-dasharray": dash.join(" ") }));
  return sample;
}

/** The chosen signals that these runs have. Runs that learn from a dataset have no return. */
function overlaid() {
  const wanted = choices.signals.includes(USUAL) ? usual : choices.signals;
  const present = wanted.filter((signal) => known?.includes(signal) ?? true);
  return present.length || !choices.signals.length ? present : known.slice(0, 1);
}

function drawChips() {
  const chosen = overlaid();
  const styles = chosen.map((signal) => styleOf(signal, chosen, subjects()));
  if (!chipsHaveChanged([known, chosen, styles])) return;
  const chips = known.map((signal, index) => {
    const order = chosen.indexOf(signal);
    const onclick = () => choose({ signals: order < 0 ? [...chosen, signal] : chosen.toSpliced(order, 1) });
    const properties = { id: `chip-${index}`, onclick, ariaPressed: order >= 0 };
    return make("button", properties, order >= 0 && dashSample(styles[order]), wrapped(signal));
  });
  const focused = document.activeElement.id;
  byId("chips").replaceChildren(...chips);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function layOutCards() {
  if (known.length === cards.size && known.every((signal) => cards.has(signal))) return;
  watcher.disconnect();
  inSight.clear();
  cards.clear();
  for (const signal of known) {
    const plot = make("div", { className: "plot" });
    cards.set(signal, make("div", { className: "card", signal, plot }, make("h2", { className: "wraps" }, signal), plot));
    watcher.observe(cards.get(signal));
  }
  byId("cards").replaceChildren(...cards.values());
  for (const [signal, card] of cards) if (card.getBoundingClientRect().top < innerHeight) inSight.add(signal);
}

export function drawControls() {
  for (const button of byId("axis").children) button.ariaPressed = button.value === choices.axis;
  byId("smoothing").value = choices.smoothing;
  byId("window").value = choices.smoothing ? `${choices.smoothing}%` : "off";
  byId("unzoom").hidden = !choices.span.length;
  byId("zoom-hint").hidden = choices.span.length > 0;
}

async function request(question) {
  const answer = await ask("api/charts", question);
  await untilReleased();
  ({ signals: known, usual, sampled } = answer);
  byId("status").textContent = sampled ? `Showing a sample while the logs of ${plural(sampled, "run")} are read…` : "";
  drawChips();
  layOutCards();
  return answer.charts;
}

/**
 * Draws what is new at once, from a sample where logs are long. When nothing is new, it has the
 * server read on, and draws again once all is read. Returns whether to call it again.
 */
export async function drawCharts(force) {
  const [shown, chosen, small] = [subjects(), overlaid(), [...inSight].sort()];
  const question = {
    groups: shown.map((subject) => subject.runs.map((run) => run.key)),
    signals: [...new Set([...chosen, ...small])],
    axis: choices.axis,
    smoothing: choices.smoothing / 100,
    span: choices.span.length ? choices.span : null,
    seconds: 0,
  };
  const looks = shown.map((subject) => [subject.colour, subject.runs.map((run) => run.stamp)]);
  if (!hasChanged([question, chosen, small, looks, theme("card")]) && !force) {
    if (!sampled) return false;
    await request({ ...question, signals: [], seconds: SECONDS_OF_READING });
    if (sampled) return true;
  }
  const charts = await request(question);
  if (question.axis !== choices.axis || String(chosen) !== String(overlaid())) {
    hasChanged(null); // Back may return to this very question before it has been drawn
    return true;
  }
  const range = question.span ?? [0, Math.max(0, ...Object.values(charts).map(({ x }) => x.at(-1) ?? 0)) || 1];
  drawOverlay(byId("overlay"), chosen, charts, shown, range);
  for (const signal of small) if (cards.has(signal)) drawOverlay(cards.get(signal).plot, [signal], charts, shown, range);
  return true;
}
