// The chart's picture: ranks or scores over the chosen period, with drift marked.
import { svg } from "./dom.js";
import { LEAST_WIDTH, axisTicks, gridLine, linear, pathOf, roundTicks } from "./plot.js";
import { itemAddress } from "./route.js";
import { decimal, ordinal, shortened } from "./words.js";

const DEPTH = 10;
const MOST_IN_GREY = 24;
const LETTER_PIXELS = 8.4;
const FLAG_LETTERS = 24;

/** Returns the `picture`, the `points` that it has room for, and their scale `x`. */
export function drawLines(allPoints, alerts, { period, route, colours, scale }, room) {
  const [byRank, width] = [route.chart === "ranks", Math.max(room, LEAST_WIDTH)];
  const wide = width > 640;
  const longest = Math.max(...[...colours.keys()].map((item) => item.length), 8);
  const letters = Math.min(longest, Math.floor(width / 4 / LETTER_PIXELS));
  const margin = wide ? 20 + letters * LETTER_PIXELS : 10;
  const box = { left: 44, right: width - margin, top: alerts.length ? 40 : 14, bottom: wide ? 320 : 250 };
  const x = period.from < period.to ? linear(period.from, period.to, box.left, box.right) : () => box.right;
  const points = spaced(allPoints, x, byRank ? 16 : 3);
  const valueOf = (point, item) => {
    const index = point.ranking.indexOf(item);
    const listed = index < 0 ? undefined : { rank: index + 1, score: point.scores[index] };
    const standing = item === route.item ? point.chosen : listed;
    return standing ? (byRank ? standing.rank : scale.of(standing.score)) : null;
  };
  const valuesOf = (item, among = points) => among.map((point) => valueOf(point, item)).filter((value) => value !== null);
  const scoresIn = (among) => [...colours.keys()].flatMap((item) => valuesOf(item, among));
  const steady = points.filter((point) => !(point.x < period.baseline?.x));
  const { y, ticks } = byRank
    ? rankAxis(points, valuesOf(route.item), box)
    : scoreAxis(scoresIn(points), scoresIn(steady), box, scale.unit);

  const line = (item, kind) => {
    const pairs = points.map((point) => {
      const value = valueOf(point, item);
      return value === null ? null : [x(point.x), y(value)];
    });
    return svg("path", { class: `line ${kind}`, d: pathOf(pairs, byRank) });
  };
  const others = new Set(points.toReversed().flatMap((point) => point.ranking.slice(0, DEPTH)));
  const lines = [
    [...others].filter((item) => !colours.has(item)).slice(0, MOST_IN_GREY).map((item) => line(item, "other")),
    [...colours].toReversed().map(([item, colour]) => line(item, route.item ? `${colour} chosen` : colour)),
  ];
  const ends = [...colours]
    .filter(([item]) => valueOf(points.at(-1), item) !== null)
    .map(([item, colour]) => ({ item, colour, x: x(points.at(-1).x), y: y(valueOf(points.at(-1), item)) }))
    .filter((end) => end.y <= box.bottom + 1);

  const window = { x: 0, y: box.top - 8, width, height: box.bottom - box.top + 16 };
  const picture = svg(
    "svg",
    { width, height: box.bottom + 30, "aria-hidden": "true" },
    ticks.map(([value, label]) => gridLine(y(value), box.left, box.right, label)),
    axisTicks(period, (box.right - box.left) / 70).map(([value, label]) =>
      svg("text", { class: "tick", x: Math.min(x(value), width - 26), y: box.bottom + 24, "text-anchor": "middle" }, label),
    ),
    svg("svg", { ...window, viewBox: Object.values(window).join(" ") }, lines),
    driftMarks(alerts, x, box, width),
    ends.map((end) => svg("circle", { class: `end ${end.colour}`, cx: end.x, cy: end.y, r: 3.5 })),
    wide && endLabels(ends, box, letters),
  );
  return { picture, points, x };
}

/** The first, and the last in each stretch of so many pixels. */
function spaced(points, x, pixels) {
  const stretch = (point) => point && Math.floor((x(points.at(-1).x) - x(point.x)) / pixels);
  return points.filter((point, n) => !n || stretch(point) !== stretch(points[n + 1]));
}

function rankAxis(points, chosenRanks, box) {
  const field = Math.max(...points.map((point) => point.ranking.length));
  const depth = Math.max(Math.min(DEPTH, field), ...chosenRanks);
  const ranks = new Set([1, ...roundTicks(1, depth, DEPTH, 1).filter((rank) => rank > depth / 12)]);
  return { y: linear(1, depth, box.top, box.bottom), ticks: [...ranks].map((rank) => [rank, ordinal(rank)]) };
}

/** A stream's first scores can be wild, so the axis stays near the `steady` ones. */
function scoreAxis(scores, steady, box, unit) {
  const [least, most] = [Math.min(...steady), Math.max(...steady)];
  const slack = Math.max((most - least) / 2, unit);
  const values = steady.length ? scores.filter((score) => least - slack <= score && score <= most + slack) : scores;
  const margin = (Math.max(...values) - Math.min(...values)) / 25 || unit / 2;
  const [low, high] = values.length ? [Math.min(...values) - margin, Math.max(...values) + margin] : [0, 1];
  const ticks = roundTicks(low, high, 7, unit / 100).map((score) => [score, decimal(score).replace(/\.?0+$/, "")]);
  return { y: linear(low, high, box.bottom, box.top), ticks };
}

/** A flag where each alert was raised, with a tail back to its onset. The latest are named first, as far as there is room. */
function driftMarks(alerts, x, box, width) {
  const height = box.top - 15;
  const labels = shortened(alerts.slice(-MOST_IN_GREY).map(({ item }) => item ?? ""), FLAG_LETTERS).toReversed();
  let free = width;
  return alerts.toReversed().map(({ item, onset, raised }, n) => {
    const [from, at, label] = [Math.max(x(onset), box.left), x(raised), labels[n] ?? ""];
    const half = (label.length * LETTER_PIXELS) / 2;
    const middle = Math.max(Math.min(at, width - half), half);
    const fits = label && middle + half <= free;
    if (fits) free = middle - half;
    const flag = [
      svg("path", { class: "mark", d: `M${at - 5},${height - 3}h10l-5,9z` }),
      fits && svg("text", { class: "mark-label", x: middle, y: height - 9, "text-anchor": "middle" }, label),
    ];
    return [
      alerts.length <= 12 && svg("path", { class: "tail", d: `M${from},${height}H${at}V${box.bottom}` }),
      item ? svg("a", { href: itemAddress(item), tabindex: -1 }, svg("title", {}, item), flag) : flag,
    ];
  });
}

/** Moved apart where they would overlap. Names that cannot be told apart in this room are left to the legend. */
function endLabels(ends, box, letters) {
  const sorted = ends.toSorted((a, b) => a.y - b.y);
  const labels = shortened(sorted.map(({ item }) => item), letters);
  const heights = [];
  for (const { y } of sorted) heights.push(Math.max(y, (heights.at(-1) ?? -Infinity) + 15));
  return new Set(labels).size === labels.length && sorted.map(({ colour, x }, n) => {
    const height = Math.min(heights[n], box.bottom - 15 * (sorted.length - 1 - n));
    return svg("text", { class: `label ${colour}`, x: x + 10, y: height + 4 }, labels[n]);
  });
}
