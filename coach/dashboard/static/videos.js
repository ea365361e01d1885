// The videos and GIFs in the chosen runs' folders.

import { ask, byId, explanation, make, swatch, wrapped } from "./page.js";
import { shownRuns } from "./state.js";

const grid = make("div", { className: "grid" });
const empty = make(
  "div",
  { className: "empty" },
  ...explanation("No videos yet", "Film a run with ", make("code", {}, "coach video RUN"), ", or train with ", make("code", {}, "-dg"), "."),
);
byId("videos").append(grid, empty);

/** The media of the chosen runs, each with its run and an address that changes when it does. */
export async function listMedia() {
  const runs = new Map(shownRuns().map((run) => [run.key, run]));
  const media = await ask("api/media", [...runs.keys()]);
  return media.map((file) => ({ ...file, run: runs.get(file.run), source: `media/${file.address}?${file.stamp}` }));
}

function figure({ kind, source, name, run }) {
  const player = kind.startsWith("video")
    ? make("video", { src: source, controls: true, loop: true, muted: true, preload: "metadata" })
    : make("img", { loading: "lazy", src: source, alt: name });
  const about = make("p", { className: "quiet wraps" }, name);
  player.onerror = () => (about.textContent = `${name} cannot be played.`);
  const caption = make("figcaption", {}, make("h2", { className: "bar" }, swatch(run.colour), wrapped(run.name)), about);
  return make("figure", { className: "card", key: source + run.colour }, player, caption);
}

/** What is there already is left in place, so that it plays on. */
export async function drawVideos() {
  const videos = (await listMedia()).filter((file) => file.kind !== "trace");
  const keys = videos.map((file) => file.source + file.run.colour);
  for (const child of [...grid.children]) if (!keys.includes(child.key)) child.remove();
  videos.forEach((file, index) => {
    if (grid.children[index]?.key !== keys[index]) grid.insertBefore(figure(file), grid.children[index] ?? null);
  });
  empty.hidden = videos.length > 0;
}
