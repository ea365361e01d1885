// Stepping through a stored episode.

import { agentTable, choiceMeters, controlMeters, inputMeters } from "./meters.js";
import { ask, byId, changeDetector, explanation, make, number, plural, setValue, theme, whole } from "./page.js";
import { drawPlot, horizontal, vertical } from "./plot.js";
import { choices, choose, colourOf, remember } from "./state.js";
import { listMedia } from "./videos.js";

const MOST_FILMED_STEPS = 1_000_000;
const ENDINGS = {
  crash: "It ended in a crash.",
  success: "It ended in success.",
  terminal: "It ended in a terminal state.",
  "time limit": "It ended at the time limit.",
};
const listHasChanged = changeDetector();
const traceHasChanged = changeDetector();
const film = () => make("code", {}, "coach video RUN");
let episode;
let step = 0;
let playing = null; // when it began, and at which step
let usesTabKey = false; // whether the focus was moved by the keyboard, and not by a click

byId("no-trace").append(...explanation("No episode to step through", "A run stores one when it ends, and so does ", film(), "."));
byId("trace").onchange = ({ target }) => choose({ episode: target.value, step: 1 });
byId("step").oninput = ({ target }) => jump(target.valueAsNumber);
byId("back").onclick = () => jump(step - 1);
byId("forward").onclick = () => jump(step + 1);
byId("play").onclick = () => play(!playing);
byId("frame").onload = ({ target }) => {
  target.classList.toggle("coarse", target.naturalWidth <= 200);
  showFrame();
};
addEventListener("popstate", () => play(false));
addEventListener("pointerdown", () => (usesTabKey = false));
addEventListener("keydown", (event) => {
  if (event.key === "Tab") usesTabKey = true;
  const isTyping = event.target.matches("input[type=search]");
  if (choices.tab !== "episode" || !episode || isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
  const stride = event.shiftKey ? 10 : 1;
  const target = { ArrowLeft: step - stride, ArrowRight: step + stride, Home: 0, End: Infinity }[event.key];
  // Whoever has reached a control with Tab needs Space to work it.
  const spaceIsTaken = usesTabKey && event.target.matches("button, select, input[type=checkbox]");
  if (target !== undefined) jump(target);
  else if (event.key === " " && !spaceIsTaken) play(!playing);
  else return;
  event.preventDefault();
  if (!usesTabKey) event.target.blur();
});

function jump(target) {
  play(false);
  show(target);
}

function play(wanted) {
  const from = step >= episode?.rewards.length - 1 ? 0 : step;
  const own = (playing = wanted ? { since: performance.now(), from } : null);
  byId("play").textContent = wanted ? "Pause" : "Play";
  const advance = () => {
    if (!own || playing !== own) return;
    show(own.from + Math.floor(((performance.now() - own.since) / 1000) * episode.steps_per_second));
    if (step === episode.rewards.length - 1 || choices.tab !== "episode") play(false);
    else requestAnimationFrame(advance);
  };
  advance();
}

/** One frame loads at a time. When it has come, the one that is due by then follows. */
function showFrame(isOtherEpisode) {
  const frame = byId("frame");
  const index = episode?.agents ? step + 1 : step; // a game is shown after the move, and so to its very end
  const wanted = episode?.frames && episode.source.replace("?", `/${Math.min(index, episode.frames - 1)}?`);
  if (wanted && (frame.complete || isOtherEpisode) && frame.getAttribute("src") !== wanted) frame.src = wanted;
}

function show(target) {
  const { rewards, values, rescaled, returns, blocks, marker } = episode;
  step = Math.max(0, Math.min(target, rewards.length - 1));
  if (choices.episode === episode.address) remember({ step: step + 1 });
  byId("step").value = step;
  byId("position").value = `step ${whole(step + 1)} of ${whole(rewards.length)}`;
  const figures = { Reward: rewards[step], "Return so far": returns[step], ...(values && { [rescaled ? "Value, rescaled" : "Value"]: values[step] }) };
  byId("figures").replaceChildren(
    ...Object.entries(episode.agents ? {} : figures).map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, number(value)))),
  );
  for (const block of blocks) block.move(step);
  marker.style.left = `${(100 * step) / Math.max(rewards.length - 1, 1)}%`;
  showFrame();
}

function drawTimeline({ rewards, values, agents, marker }) {
  const [gold, blue] = [theme("taken"), theme("accent")];
  const points = { show: rewards.length === 1 };
  const earners = agents?.map((agent, order) => ({ rewards: agent.rewards, stroke: colourOf({ order }) })) ?? [{ rewards, stroke: gold, fill: `${gold}22` }];
  const options = {
    scales: { x: { time: false, range: [1, Math.max(rewards.length, 2)] } },
    series: [
      {},
      ...earners.map(({ stroke, fill }) => ({ scale: "reward", stroke, fill, width: 1.25, points })),
      { scale: "value", stroke: blue, width: 2, points },
    ],
    axes: [
      horizontal({ incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 5e4, 1e5, 5e5] }),
      vertical({ scale: "reward", label: "reward", ...(!agents && { stroke: gold }) }),
      vertical({ scale: "value", label: "value", stroke: blue, side: 1, grid: { show: false }, show: Boolean(values) }),
    ],
    cursor: { y: false, points: { show: false }, drag: { x: false } },
  };
  const plot = drawPlot(byId("timeline"), options, [rewards.map((reward, index) => index + 1), ...earners.map((earner) => earner.rewards), values ?? rewards.map(() => null)]);
  plot.over.append(marker);
  plot.over.onpointerdown = plot.over.onpointermove = (event) => {
    const area = plot.over.getBoundingClientRect();
    if (event.buttons) jump(Math.round(((event.clientX - area.left) / area.width) * (rewards.length - 1)));
  };
}

/** The command that films more of an episode than this trace holds. */
function longerFilm({ run, name }, steps, files) {
  const checkpoint = name === "best.trace" ? "best" : "latest";
  const isFilmed = files.some((file) => file.run.key === run.key && [`${checkpoint}.mp4`, `${checkpoint}.trace`].includes(file.name));
  const flags = [
    checkpoint === "best" && "--checkpoint best",
    steps > 1000 && `--steps ${Math.min(10 * steps, MOST_FILMED_STEPS)}`,
    isFilmed && "--force",
  ];
  return ["coach video", run.argument, ...flags].filter(Boolean).join(" ");
}

function describe(trace, total, file, files) {
  const steps = trace.rewards.length;
  const figures = `${plural(steps, "step")}${trace.agents ? "" : `, return ${number(total)}`}.`;
  if (trace.ended) return [`The whole episode: ${figures} ${ENDINGS[trace.ending] ?? ""}`];
  return [`The episode's first ${figures} For the rest, run `, make("code", {}, longerFilm(file, steps, files)), "."];
}

function open(trace, file, files) {
  let sum = 0;
  const returns = trace.rewards.map((reward) => (sum += reward));
  const actions = trace.choices.map((choice) => choiceMeters(choice, trace.choices.length > 1));
  if (trace.controls.length) actions.push(controlMeters(trace.controls));
  if (trace.agents) actions.push(agentTable(trace.agents));
  const inputs = Object.keys(trace.inputs).length ? [inputMeters(trace.inputs)] : [];
  const pictured = trace.frames > 0;
  const hint = make("p", { className: "quiet" }, "This trace has no pictures. ", film(), " makes one in which the environment draws itself.");
  byId("actions").replaceChildren(...[...actions, ...(pictured ? inputs : [])].map((block) => block.element));
  byId("inputs").replaceChildren(...(pictured ? [] : [...inputs.map((block) => block.element), hint]));
  byId("view").classList.toggle("pictured", pictured);
  byId("frame").hidden = !pictured;
  byId("step").max = returns.length - 1;
  byId("about").replaceChildren(...describe(trace, sum, file, files));
  const { source, address } = file;
  episode = { ...trace, source, address, returns, blocks: [...actions, ...inputs], marker: make("div", { className: "now" }) };
  byId("stage").hidden = false;
  drawTimeline(episode);
  jump(choices.step - 1);
  showFrame(true);
}

export async function drawEpisode(force) {
  const files = await listMedia();
  const traces = files.filter((file) => file.kind === "trace");
  const places = new Map(traces.map((file, index) => [file.run, index]));
  traces.sort((a, b) => places.get(a.run) - places.get(b.run) || b.stamp - a.stamp); // each run's newest comes first
  const select = byId("trace");
  byId("no-trace").hidden = traces.length > 0;
  byId("stepper").hidden = !traces.length;
  if (listHasChanged(traces.map((file) => file.address))) {
    select.replaceChildren(...traces.map(({ address, run, name }) => make("option", { value: address }, `${run.name} · ${name}`)));
  }
  if (!traces.length || choices.tab !== "episode") return;
  const file = traces.find(({ address }) => address === choices.episode) ?? traces[0];
  if (file.address !== choices.episode) remember({ episode: file.address, step: choices.episode ? 1 : choices.step });
  setValue(select, file.address);
  if (!traceHasChanged([file.source, theme("card")]) && !force) {
    if (episode && choices.step !== step + 1) jump(choices.step - 1);
    return;
  }
  try {
    open(await ask(file.source), file, files);
  } catch (error) {
    play(false);
    episode = undefined;
    byId("stage").hidden = true;
    byId("about").textContent = error instanceof TypeError ? "This trace cannot be read." : error.message;
  }
}
