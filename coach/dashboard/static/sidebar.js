// The list of runs, which is also the legend.

import { breakable, byId, changeDetector, duration, make, number, plural, setValue, short, wrapped } from "./page.js";
import { adjust, choices, choose, library, listed } from "./state.js";

const hasChanged = changeDetector();

byId("filter").oninput = ({ target }) => adjust({ filter: target.value });
byId("grouped").onchange = ({ target }) => choose({ grouped: target.checked });

function show(runs, shown, hidden = choices.hidden) {
  const keys = new Set(runs.map((run) => run.key));
  const others = hidden.filter((key) => !keys.has(key));
  choose({ hidden: shown ? others : [...others, ...keys] });
}

function tick(box, runs) {
  const count = runs.filter((run) => run.shown).length;
  box.checked = count > 0;
  box.indeterminate = count > 0 && count < runs.length;
  box.onchange = () => show(runs, count < runs.length);
  return box;
}

function row(className, { key, colour }, runs, ...parts) {
  const everyone = () => library.groups.flatMap((group) => group.runs.map((run) => run.key));
  const only = make("button", { id: `only-${className}-${key}`, className: "only", title: "Untick all others", onclick: () => show(runs, true, everyone()) }, "only");
  const box = tick(make("input", { type: "checkbox", id: `${className}-${key}` }), runs);
  return make("label", { className, colour }, box, ...parts, only);
}

function runRow(run, name) {
  const figures = [`${short(run.steps)} steps`, run.seconds && duration(Math.ceil(run.seconds)), run.seed && `seed ${run.seed}`];
  const status = run.status === "finished" ? [] : [make("span", { className: run.status }, run.status), " · "];
  const title = run.return == null ? "The latest evaluation" : "The mean return of the last 20 episodes";
  return row(
    "run",
    run,
    [run],
    Object.assign(wrapped(name), { title: run.name }),
    make("span", { className: "figure", title }, number(run.return ?? run.evaluation)),
    make("small", {}, ...status, figures.filter(Boolean).join(" · ")),
    run.error && make("small", { className: "error" }, run.error),
    run.problem && make("small", { className: "problem" }, run.problem),
  );
}

function groupItem(group) {
  const title = row(
    "group",
    { ...group, colour: choices.grouped ? group.colour : "var(--quiet)" },
    group.runs,
    make("b", { className: "wraps" }, ...breakable(group.name)),
    make("span", { className: "quiet" }, plural(group.runs.length, "run")),
    group.detail && make("small", {}, group.detail),
  );
  const withoutPreset = (name) => (name.startsWith(`${group.name}/`) ? name.slice(group.name.length + 1) : name);
  return make("li", {}, title, ...group.runs.map((run) => runRow(run, withoutPreset(run.name))));
}

export function drawSidebar() {
  const groups = listed();
  setValue(byId("filter"), choices.filter);
  if (!hasChanged([groups, choices.grouped, library.folder])) return;
  const runs = groups.flatMap((group) => group.runs);
  const focused = document.activeElement.id;
  byId("folder").textContent = byId("folder").title = library.folder;
  byId("grouped").checked = choices.grouped;
  byId("count").textContent = `${runs.filter((run) => run.shown).length} of ${plural(runs.length, "run")}`;
  tick(byId("all"), runs);
  byId("runs").replaceChildren(...groups.map(groupItem));
  if (focused) byId(focused)?.focus({ preventScroll: true });
}
