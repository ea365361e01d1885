// A uPlot chart in this page's style, which fills its element.

import { make, number, short, theme } from "./page.js";

const plots = new WeakMap();
const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const plot = plots.get(target);
    const { width, height } = sizeOf(target);
    if (plot && width && (width !== plot.width || height !== plot.height)) plot.setSize({ width, height });
  }
});
const sizeOf = (element) => ({ width: element.clientWidth, height: element.clientHeight });

/** Labels with no more digits than it takes to tell them apart. */
function labels(plot, ticks) {
  const largest = Math.max(...ticks.map(Math.abs));
  const precise = (tick) => tick.toLocaleString("en", { maximumSignificantDigits: 12 });
  const format = largest >= 1e4 && largest < 1e12 ? short : number;
  const brief = ticks.map((tick) => format(tick));
  const isExact = ticks.every((tick) => Math.abs(Number(tick.toPrecision(3)) - tick) <= 1e-9 * largest);
  return isExact ? brief : ticks.map(precise);
}

export function axis(options = {}) {
  return {
    stroke: theme("quiet"),
    font: `12px ${getComputedStyle(document.body).fontFamily}`, // uPlot scales only whole pixels
    labelFont: `12px ${getComputedStyle(document.body).fontFamily}`,
    labelSize: 18,
    grid: { stroke: theme("grid"), width: 1 },
    ticks: { show: false },
    values: labels,
    ...options,
  };
}

export const horizontal = (options) => axis({ size: 24, space: 80, ...options });
export const vertical = (options) =>
  axis({ space: 34, size: (plot, texts) => 12 + 7.2 * Math.max(3, ...(texts ?? []).map((text) => text.length)), ...options });

export function clearPlot(element, message) {
  plots.get(element)?.destroy();
  plots.delete(element);
  element.replaceChildren(...(message ? [make("p", {}, message)] : []));
}

export function drawPlot(element, options, data) {
  clearPlot(element);
  const plot = new uPlot({ ...sizeOf(element), legend: { show: false }, ...options }, data, element);
  plots.set(element, plot);
  sizes.observe(element);
  return plot;
}
