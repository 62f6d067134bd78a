// What the charts share: scales, ticks and paths.
import { svg } from "./dom.js";
import { DAY, HOUR, MINUTE, SECOND, YEAR, formatTime, number } from "./words.js";

const TIME_STEPS = [
  ...[1, 5, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 15, 30].map((count) => count * MINUTE),
  ...[1, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14].map((count) => count * DAY),
];

/** A chart keeps this width in a narrower or hidden frame, where its margins would leave none. */
export const LEAST_WIDTH = 200;

export function linear(low, high, start, stop) {
  return (value) => Math.round(10 * (start + ((value - low) / (high - low || 1)) * (stop - start))) / 10;
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

export function roundTicks(low, high, most, least = 0) {
  const rough = Math.max((high - low) / Math.max(most, 1), least, 1e-9);
  const unit = 10 ** Math.floor(Math.log10(rough));
  return multiples(low, high, unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough));
}

/** Each with its label. */
export function axisTicks({ from, to, dated }, most) {
  if (!dated) return roundTicks(from, to, most, 1).map((x) => [x, number(x)]);
  const rough = (to - from) / Math.max(most, 1);
  const step = TIME_STEPS.find((size) => size >= rough);
  if (step) {
    const parts = (x) =>
      x % DAY ? { timeStyle: step < MINUTE ? "medium" : "short" } : { day: "numeric", month: "short" };
    return multiples(from, to, step).map((x) => [x, formatTime(x, parts(x))]);
  }
  const steps = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600];
  const months = steps.find((count) => (count * YEAR) / 12 >= rough) ?? 12_000;
  const index = (x) => 12 * new Date(x).getUTCFullYear() + new Date(x).getUTCMonth();
  return multiples(index(from - 1) + 1, index(to), months).map((month) => {
    const x = Date.UTC(Math.floor(month / 12), month % 12);
    return [x, formatTime(x, month % 12 ? { month: "short" } : { year: "numeric" })];
  });
}

export function gridLine(y, left, right, label) {
  return [
    svg("line", { class: "grid", x1: left, x2: right, y1: y, y2: y }),
    svg("text", { class: "tick", x: left - 8, y: y + 4, "text-anchor": "end" }, label),
  ];
}

/** Through [x, y] pairs, with a gap at each null. An `eased` one leaves each point level. */
export function pathOf(points, eased = false) {
  return points
    .map((point, n) => {
      const before = points[n - 1];
      if (!point) return "";
      if (!before) return `M${point}h0`;
      const middle = (before[0] + point[0]) / 2;
      return eased ? `C${middle},${before[1]} ${middle},${point[1]} ${point}` : `L${point}`;
    })
    .join("");
}
