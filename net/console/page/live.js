// Charts of the last minute, from `stats`.
import { readStats } from "./protocol.js";
import { formatBytes } from "./values.js";
import { box, element, errorNotice, heading } from "./widgets.js";

/**
 * @typedef {Record<string, number>} Stats
 * @typedef {{title: string, format: (value: number) => string, note?: (now: Stats) => string,
 *            measure: (now: Stats, rise: (name: string) => number, seconds: number) => number}} Chart
 * A measure that is NaN leaves a gap.
 */

const POINTS = 60;
const SVG = "http://www.w3.org/2000/svg";

/** @param {number} microseconds */
function formatTime(microseconds) {
  return microseconds < 1000 ? `${microseconds} µs` : `${(microseconds / 1000).toFixed(1)} ms`;
}

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Throughput",
    measure: (_, rise, seconds) => rise("latency_count") / seconds,
    format: (value) => `${Math.round(value).toLocaleString("en")} requests/s`,
  },
  {
    title: "Latency, 99th percentile at most",
    measure(now, rise) {
      const buckets = Object.keys(now).filter((name) => name.startsWith("latency_le_"));
      const bucket = buckets.find(
        (name) => rise(name) && rise(name) >= 0.99 * rise("latency_count"),
      );
      return Number(bucket?.split("_")[2]);
    },
    format: formatTime,
  },
  {
    title: "Hit rate",
    measure: (_, rise) => (100 * rise("get_hits")) / (rise("get_hits") + rise("get_misses")),
    format: (value) => `${value.toFixed(1)}%`,
  },
  {
    title: "Memory",
    measure: (now) => now.memory_items + now.memory_pinned,
    format: formatBytes,
    note: (now) => `limit ${formatBytes(now.limit_maxbytes)}`,
  },
  {
    title: "Log lag",
    measure: (now) => now.log_lag_bytes,
    format: formatBytes,
    note: (now) => (now.disk_full ? "the disk is full" : "written but not yet synced"),
  },
  { title: "Connections", measure: (now) => now.curr_connections, format: String },
];

/** @param {Chart} chart */
function chartCard(chart) {
  const [svg, area, line] = ["svg", "polygon", "polyline"].map((tag) =>
    document.createElementNS(SVG, tag),
  );
  svg.setAttribute("viewBox", `0 -0.05 ${POINTS - 1} 1.05`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.append(area, line);
  const figure = box("figure", "–");
  const peak = element("span", {}, "waiting for data");
  const note = element("span", {});
  /** @type {number[]} */
  const values = Array(POINTS).fill(NaN);
  return {
    node: box(
      "card chart",
      box("caption", chart.title),
      figure,
      svg,
      box("row apart quiet", peak, note),
    ),
    /** @param {Stats} now @param {Stats} before */
    add(now, before) {
      const value = chart.measure(
        now,
        (name) => Math.max(now[name] - before[name], 0),
        now.at - before.at,
      );
      values.shift();
      values.push(value);
      const known = values.flatMap((y, x) => (Number.isNaN(y) ? [] : [{ x, y }]));
      const top = Math.max(0, ...known.map(({ y }) => y));
      const points = known.map(({ x, y }) => `${x},${1 - y / (top || 1)}`).join(" ");
      line.setAttribute("points", known.length === 1 ? `${points} ${points}` : points); // A dot.
      area.setAttribute(
        "points",
        known.length ? `${known[0].x},1 ${points} ${known.at(-1)?.x},1` : "",
      );
      figure.textContent = Number.isNaN(value) ? "–" : chart.format(value);
      peak.textContent = known.length ? `peak ${chart.format(top)}` : "nothing to measure yet";
      note.textContent = chart.note?.(now) ?? "";
    },
  };
}

export async function liveView() {
  const sample = async () =>
    /** @type {Stats} */ ({ ...(await readStats()), at: performance.now() / 1000 });
  const cards = CHARTS.map(chartCard);
  const grid = box("charts", ...cards.map((card) => card.node));
  const problem = element("div", { hidden: true });
  let before = await sample();

  async function update() {
    if (!grid.isConnected) return;
    try {
      const now = await sample();
      for (const card of cards) card.add(now, before);
      before = now;
      problem.hidden = true;
    } catch (error) {
      problem.replaceChildren(errorNotice(error));
      problem.hidden = false;
    }
    setTimeout(update, 1000);
  }

  setTimeout(update, 300);
  return [heading("Live", box("quiet", "The whole server, over the last minute")), problem, grid];
}
