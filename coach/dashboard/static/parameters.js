// A table of the fields in which the chosen runs differ.

import { ask, breakable, byId, changeDetector, make, plural, setValue, swatch, wrapped } from "./page.js";
import { adjust, choices, choose, shownRuns, subjects } from "./state.js";

const hasChanged = changeDetector();

byId("field").oninput = ({ target }) => adjust({ field: target.value });
byId("same").onchange = ({ target }) => choose({ same: target.checked });

function mostCommon(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0][0];
}

function heading({ name, detail, colour, runs }) {
  const title = make("div", { className: "bar" }, swatch(colour), wrapped(name));
  const about = runs.length > 1 ? plural(runs.length, "run") : runs[0].name !== name && runs[0].name;
  return make("th", { scope: "col", title: detail }, title, about && wrapped(about, "quiet"));
}

function row([field, values]) {
  const usual = mostCommon(values.filter(Boolean));
  const cells = values.map((value) => make("td", { className: value ? (value === usual ? "" : "unusual") : "quiet" }, value || "–"));
  return make("tr", {}, make("th", { scope: "row" }, make("div", {}, ...breakable(field))), ...cells);
}

export async function drawParameters(force) {
  const [shown, runs] = [subjects(), shownRuns()];
  setValue(byId("field"), choices.field);
  byId("same").checked = choices.same;
  const [filter, withSame] = [choices.field.trim().toLowerCase(), choices.same || shown.length === 1];
  const about = shown.map(({ colour, runs }) => [colour, runs.map((run) => [run.key, run.status, run.problem])]);
  if (!hasChanged([about, filter, withSame]) && !force) return;
  const answer = await ask("api/parameters", runs.map((run) => run.key));
  const fields = new Map(Object.entries(answer).map(([key, values]) => [key, new Map(Object.entries(values))]));
  const names = new Set([...fields.values()].flatMap((values) => [...values.keys()]));
  const valueOf = ({ runs }, name) => [...new Set(runs.map((run) => fields.get(run.key)?.get(name)))].filter(Boolean).join(", ");
  const rows = [...names].map((name) => [name, shown.map((subject) => valueOf(subject, name))]);
  const readable = shown.map(({ runs }) => runs.some((run) => fields.get(run.key)?.size));
  const differing = rows.filter(([, values]) => new Set(values.filter((value, index) => readable[index])).size > 1);
  const listed = (withSame ? rows : differing).filter(([name]) => name.toLowerCase().includes(filter));
  byId("same").disabled = shown.length === 1;
  byId("differing").textContent =
    shown.length === 1 ? "Choose more runs to see where they differ." : `${differing.length} of ${plural(rows.length, "field")} ${differing.length === 1 ? "differs" : "differ"}.`;
  byId("table").replaceChildren(
    make("thead", {}, make("tr", {}, make("th", {}, "Field"), ...shown.map(heading))),
    make("tbody", {}, ...listed.map(row)),
  );
}
