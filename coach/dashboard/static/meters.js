// Rows of bars for the numbers of one step. Each maker returns its element, and what moves it.

import { make, number, swatch, wrapped } from "./page.js";
import { colourOf } from "./state.js";

const MOST_OPTIONS = 24;

function extent(values) {
  const known = values.filter((value) => value != null);
  return [known.reduce((a, b) => Math.min(a, b), Infinity), known.reduce((a, b) => Math.max(a, b), -Infinity)];
}

function meter(label, [low, high], ...kinds) {
  const marks = kinds.map((className) => make("i", { className }));
  const cells = [wrapped(label), make("div", { className: "meter" }, ...marks), make("output")];
  const percent = (value) => 100 * Math.min(1, Math.max(0, (value - low) / (high - low || 1)));
  const set = (text, ...spans) => {
    cells[2].value = text;
    marks.forEach((mark, index) => {
      const [from, to] = spans[index].map(percent).sort((a, b) => a - b);
      mark.hidden = spans[index].includes(null);
      Object.assign(mark.style, { left: `${from}%`, width: `${to - from}%` });
    });
  };
  return { cells, set };
}

function block(title, note, meters, move) {
  const heading = make("h2", {}, title, " ", make("span", { className: "quiet" }, note));
  return { element: make("div", {}, heading, make("div", { className: "meters" }, ...meters.flatMap(({ cells }) => cells))), move };
}

export function choiceMeters({ name, options, kind, scores, taken }, withName) {
  const isShare = kind === "probability";
  const [low, high] = isShare ? [0, 1] : extent(scores.flat());
  const floor = isShare ? 0 : low - 0.05 * (high - low || 1); // the worst action has a bar too
  const meters = options.slice(0, MOST_OPTIONS).map((option) => meter(option, [floor, high], ""));
  const isCut = options.length > MOST_OPTIONS;
  const title = `${withName ? `${name}:` : "Action"} ${isShare ? "probabilities" : "values"}`;
  return block(title, isCut ? `the best ${MOST_OPTIONS} of ${options.length}` : "", meters, (step) => {
    const order = options.map((option, index) => index);
    const rank = (index) => (index === taken[step] ? Number.MAX_VALUE : (scores[step][index] ?? -Number.MAX_VALUE));
    if (isCut) order.sort((a, b) => rank(b) - rank(a));
    meters.forEach(({ cells, set }, place) => {
      const [index, score] = [order[place], scores[step][order[place]]];
      cells[0].textContent = options[index];
      for (const cell of cells) cell.classList.toggle("taken", index === taken[step]);
      set(isShare && score != null ? `${(100 * score).toFixed(1)}%` : number(score), [floor, score]);
    });
  });
}

export function controlMeters(controls) {
  const meters = controls.map(({ name, bounds, taken }) => meter(name, bounds ?? extent(taken), "spread", "needle"));
  const note = controls.some((control) => control.spread) ? "with the policy's mean ± 1 std" : "";
  return block("Action", note, meters, (step) =>
    controls.forEach(({ taken, spread }, index) =>
      meters[index].set(number(taken[step]), spread?.[step] ?? [null, null], [taken[step], taken[step]]),
    ),
  );
}

/** A game's agents: what each did in the step, and has earned. */
export function agentTable(agents) {
  const rows = agents.map(({ name, actions, rewards }, order) => {
    let sum = 0;
    const returns = rewards.map((reward) => (sum += reward));
    const cells = [make("td"), make("td"), make("td")];
    const element = make("tr", {}, make("th", { scope: "row" }, swatch(colourOf({ order })), " ", wrapped(name)), ...cells);
    const move = (step) => {
      element.classList.toggle("taken", actions[step] != null);
      [actions[step] ?? "", number(rewards[step]), number(returns[step])].forEach((text, index) => (cells[index].textContent = text));
    };
    return { element, move };
  });
  const titles = ["Agent", "Action", "Reward", "Return so far"].map((title) => make("th", {}, title));
  const body = make("tbody", {}, ...rows.map((row) => row.element));
  return { element: make("table", { id: "agents" }, make("thead", {}, make("tr", {}, ...titles)), body), move: (step) => rows.forEach((row) => row.move(step)) };
}

export function inputMeters(inputs) {
  const columns = Object.entries(inputs);
  const meters = columns.map(([name, values]) => {
    const reach = Math.max(...extent(values).map(Math.abs));
    return meter(name, [-reach, reach], "");
  });
  return block("Observation", "", meters, (step) =>
    columns.forEach(([, values], index) => meters[index].set(number(values[step]), [0, values[step]])),
  );
}
