// One chart of signals: a line for each subject and signal, bands, and a tooltip.

import { byId, duration, make, number, plural, swatch, theme, whole, wrapped } from "./page.js";
import { clearPlot, drawPlot, horizontal, vertical } from "./plot.js";
import { pointer } from "./pointer.js";
import { choices, choose, colourOf } from "./state.js";

const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3], [14, 6], [1, 6]];
const SECONDS = [0.001, 0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 864000, 8640000];
const FEW_LINES = 4;
const TOOLTIP_ROWS = 12;
let describedPlot = null; // the one whose values the tooltip shows

addEventListener("pointermove", ({ target }) => target.closest?.(".u-over") || (byId("tooltip").hidden = true));

function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return Array.from(new Float32Array(bytes.buffer), (value) => (Number.isFinite(value) ? value : null));
}

/** Moves values from one grid to a finer one that includes it. */
function refiner(coarse, fine) {
  if (coarse.length === fine.length) return (values) => values;
  let before = 0;
  const places = fine.map((x) => {
    while (coarse[before + 1] <= x) before++;
    return [before, x === coarse[before] ? 0 : (x - coarse[before]) / (coarse[before + 1] - coarse[before])];
  });
  return (values) =>
    places.map(([index, share]) => {
      const [from, to] = [values[index], values[index + 1]];
      if (share === 0) return from;
      return share > 0 && from != null && to != null ? from + share * (to - from) : null;
    });
}

/** The name of a game's policy, if the signal is its return. */
const policyOf = (signal) => signal.match(/^(?:evaluation )?return\.(.+)/)?.[1];

/** A quantity has one scale for training and evaluation, and all returns share one. Any other signal gets its own. */
const scaleOf = (signal) => (policyOf(signal) ? "y return" : `y ${signal.replace(/^evaluation /, "")}`);

/**
 * How a signal's lines look among these signals. Colours tell subjects apart, and dashes signals.
 * With only one subject, the colours are free to tell a game's policies apart.
 */
export function styleOf(signal, signals, subjects) {
  const policies = [...new Set(signals.map(policyOf))];
  if (subjects.length === 1 && policies.length > 1 && policies.every(Boolean)) {
    const colour = colourOf({ order: policies.indexOf(policyOf(signal)) });
    const isMain = !signal.startsWith("evaluation ");
    return { colour, isMain, dash: DASHES[isMain ? 0 : 1] };
  }
  const order = signals.indexOf(signal);
  return { isMain: order === 0, dash: DASHES[order % DASHES.length] };
}

function compose(signals, charts, subjects) {
  const xs = [...new Set(signals.flatMap((signal) => charts[signal].x))].sort((a, b) => a - b);
  const [data, series, bands, lines] = [[xs], [{}], [], []];
  signals.forEach((signal) => {
    const style = styleOf(signal, signals, subjects);
    const refine = refiner(charts[signal].x, xs);
    const add = (packed, options) => {
      series.push({ scale: scaleOf(signal), points: { show: false }, pxAlign: 0, ...options });
      return data.push(refine(unpack(packed))) - 1;
    };
    charts[signal].curves.forEach((curve, index) => {
      if (!curve) return;
      const colour = style.colour ?? subjects[index].colour;
      const line = { signal, colour, subject: subjects[index] };
      if (curve.runs) {
        [line.high, line.low] = [add(curve.high, { width: 0 }), add(curve.low, { width: 0 })];
        line.runs = refine(unpack(curve.runs));
        if (style.isMain) bands.push({ series: [line.high, line.low], fill: `${colour}26` });
        else series[line.high].show = series[line.low].show = false;
      } else if (subjects.length <= FEW_LINES && choices.smoothing && !curve.dots.length && style.isMain) {
        add(curve.unsmoothed, { stroke: `${colour}38`, width: 1 });
      }
      const dots = curve.dots.map((place) => xs.indexOf(charts[signal].x[place]));
      line.mean = add(curve.mean, {
        stroke: colour,
        width: subjects.length > 20 ? 1 : style.isMain ? 2 : 1.25,
        dash: style.dash.map((length) => length * devicePixelRatio),
        points: { show: dots.length > 0, filter: () => dots, size: 6, width: 1.5, fill: theme("card") },
      });
      lines.push(line);
    });
  });
  return { data, series, bands, lines };
}

function hideTooltip(plot) {
  if (plot === describedPlot) byId("tooltip").hidden = true;
}

/** A chart that replaces the one beneath the pointer takes over its cursor, with the new values. */
function resumeCursor(plot) {
  if (!pointer || !plot.over.contains(document.elementFromPoint(pointer.x, pointer.y))) return;
  const area = plot.over.getBoundingClientRect();
  plot.setCursor({ left: pointer.x - area.left, top: pointer.y - area.top });
}

function showTooltip(plot, lines, signals) {
  const { idx: place, top, left } = plot.cursor;
  if (left < 0 || place == null) return hideTooltip(plot);
  describedPlot = plot;
  const present = lines.filter((line) => plot.data[line.mean][place] != null);
  const tooltip = byId("tooltip");
  tooltip.hidden = !present.length;
  if (tooltip.hidden) return;
  const height = (line) => plot.valToPos(plot.data[line.mean][place], scaleOf(line.signal));
  const near = present.sort((a, b) => Math.abs(height(a) - top) - Math.abs(height(b) - top)).slice(0, TOOLTIP_ROWS);
  const nearest = near[0];
  const row = (line) => {
    const at = (index) => number(plot.data[index][place]);
    const { name, detail } = line.subject;
    const range = line.runs && `${at(line.low)} to ${at(line.high)}, ${plural(Math.round(line.runs[place]), "seed")}`;
    const label = wrapped(`${name} ${detail}`.trim(), line === nearest ? "nearest" : "");
    return [swatch(line.colour), label, make("b", {}, at(line.mean)), make("span", { className: "quiet" }, range)];
  };
  near.sort((a, b) => height(a) - height(b));
  const rows = signals.flatMap((signal) => {
    const own = near.filter((line) => line.signal === signal);
    return [own.length > 0 && signals.length > 1 && make("h2", { className: "wraps" }, signal), ...own.flatMap(row)];
  });
  const x = plot.data[0][place];
  const more = present.length > near.length ? ` · the nearest ${near.length} of ${present.length}` : "";
  const title = choices.axis === "time" ? duration(x) : `${whole(x)} ${choices.axis}`;
  tooltip.replaceChildren(make("p", { className: "quiet" }, title + more), make("div", {}, ...rows));
  const area = plot.over.getBoundingClientRect();
  tooltip.style.left = "0"; // where its width is not squeezed by the window's edge
  const [across, { offsetWidth, offsetHeight }] = [area.left + left, tooltip];
  const fitsRight = across + offsetWidth + 24 < innerWidth;
  tooltip.style.left = `${Math.max(0, fitsRight ? across + 16 : across - offsetWidth - 16)}px`;
  tooltip.style.top = `${Math.max(0, Math.min(area.top + top + 16, innerHeight - offsetHeight - 8))}px`;
}

function zoom(plot) {
  const { left, width } = plot.select;
  const span = [plot.posToVal(left, "x"), plot.posToVal(left + width, "x")];
  if (width > 4 && span[1] - span[0] > 1e-3) choose({ span });
  plot.setSelect({ width: 0, height: 0 }, false);
}

export function drawOverlay(element, signals, charts, subjects, range) {
  const { data, series, bands, lines } = compose(signals, charts, subjects);
  if (!lines.length) return clearPlot(element, signals.length ? "Nothing has been logged here." : "Choose a signal above.");
  const scales = [...new Set(lines.map((line) => scaleOf(line.signal)))];
  const time = { incrs: SECONDS, space: 90, values: (plot, ticks) => ticks.map(duration) };
  const verticals = scales.map((scale, order) =>
    vertical({ scale, ...(scales.length > 1 && { label: scale.slice(2) }), ...(order && { side: 1, grid: { show: false } }) }),
  );
  const options = {
    series,
    bands,
    padding: [8, scales.length > 1 ? 0 : 16, 0, 0],
    scales: { x: { time: false, range } },
    axes: [horizontal(choices.axis === "time" ? time : {}), ...verticals],
    cursor: { y: false, points: { show: false }, drag: { setScale: false }, bind: { dblclick: () => () => choose({ span: [] }) } },
    hooks: {
      setSelect: [zoom],
      setCursor: [(plot) => showTooltip(plot, lines, signals)],
      ready: [resumeCursor],
      destroy: [hideTooltip],
    },
  };
  drawPlot(element, options, data);
  element.role = "img";
  element.ariaLabel = `${signals.join(" and ")} by ${choices.axis}: ${plural(lines.length, "line")}, ${plural(bands.length, "band")}`;
}
