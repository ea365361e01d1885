// Keeps the page in step with the folder and with the user's choices.

import { drawCharts, drawControls } from "./charts.js";
import { drawEpisode } from "./episode.js";
import { ask, byId, changeDetector, explanation, make } from "./page.js";
import { drawParameters } from "./parameters.js";
import { untilReleased } from "./pointer.js";
import { drawSidebar } from "./sidebar.js";
import { changes, choices, choose, library, shownRuns } from "./state.js";
import { drawVideos } from "./videos.js";

const MILLISECONDS_BETWEEN_LOOKS = 2000;
const VIEWS = { charts: drawCharts, parameters: drawParameters, videos: drawVideos, episode: drawEpisode };
const adviceHasChanged = changeDetector(); // so that a selection in it stays
let [drawing, isStale, hasFailed] = [false, false, false];

function warn(text) {
  byId("alert").textContent = text;
  byId("alert").hidden = !text;
}

function drawFrame() {
  const isEmpty = !shownRuns().length;
  for (const button of byId("tab").children) button.ariaPressed = button.value === choices.tab;
  for (const name in VIEWS) byId(name).hidden = isEmpty || name !== choices.tab;
  byId("status").hidden = byId("charts").hidden;
  if (byId("charts").hidden) byId("tooltip").hidden = true;
  byId("empty").hidden = !isEmpty;
  const words = library.groups.length
    ? explanation("No run is chosen", "Tick one in the list, or clear the filter.")
    : explanation("No runs here yet", "Start one, as with ", make("code", {}, library.command), ", and it will appear.");
  if (adviceHasChanged([library.groups.length > 0, library.command])) byId("empty").replaceChildren(...words);
  drawSidebar();
  drawControls();
}

/** One request at a time. Whatever changes meanwhile is drawn next. */
async function draw() {
  drawFrame();
  isStale = true;
  if (drawing) return;
  drawing = true;
  byId("tab").closest("main").ariaBusy = true;
  try {
    while (isStale && shownRuns().length) {
      isStale = false;
      if (await VIEWS[choices.tab](hasFailed)) isStale = true;
      hasFailed = false;
    }
  } catch (error) {
    hasFailed = true;
    warn(`This view could not be drawn: ${error.message}`);
  }
  byId("tab").closest("main").ariaBusy = drawing = false;
}

async function look() {
  if (!document.hidden || !library.folder) {
    try {
      const news = await ask("api/runs");
      await untilReleased();
      Object.assign(library, news);
      if (!hasFailed) warn(library.note);
      draw();
    } catch {
      warn("coach dashboard does not answer. This page goes on when it is back.");
    }
  }
  setTimeout(look, MILLISECONDS_BETWEEN_LOOKS);
}

byId("tab").onclick = ({ target }) => target.value && choose({ tab: target.value });
changes.addEventListener("change", () => library.folder && draw());
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
look();
