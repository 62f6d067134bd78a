// The leaders' ranks or scores over the chosen period, with drift marked.
import { empty, html, named, show, svg } from "./dom.js";
import { axisTicks, gridLine, pathOf, roundTicks, scale } from "./plot.js";
import { choices, itemLink } from "./route.js";
import { decimal, ordinal } from "./words.js";

const COLOURS = 8;
const DEPTH = 10;
const MOST_IN_GREY = 24;

/** The chosen item, today's leaders, and those who led longest. */
export function colouredItems(period, chosen) {
  const reigns = new Map();
  for (const { ranking } of period.points) reigns.set(ranking[0], (reigns.get(ranking[0]) ?? 0) + 1);
  const long = [...reigns].filter(([item, count]) => item && count > period.points.length / 25);
  const past = long.sort((a, b) => b[1] - a[1]).map(([item]) => item);
  const { ranking } = period.last;
  const items = new Set([...ranking.slice(0, 3), ...past.slice(0, 5), ...ranking.slice(0, 6)]);
  const kept = [...items].slice(0, COLOURS);
  return chosen && !kept.includes(chosen) ? [...kept.slice(0, COLOURS - 1), chosen] : kept;
}

/** An item keeps its colour for as long as it has one. */
export function recolour(colours, items) {
  const kept = new Map([...colours].filter(([item]) => items.includes(item)));
  const free = Array.from({ length: COLOURS }, (_, n) => `c${n}`).filter((colour) => ![...kept.values()].includes(colour));
  colours.clear();
  for (const item of items) colours.set(item, kept.get(item) ?? free.shift());
}

export function chartSection() {
  const [head, picture, legend] = ["head", "picture", "legend"].map((part) => html("div", { class: part }));
  const readout = html("div", { class: "readout", "aria-live": "polite", hidden: "" });
  const rule = html("div", { class: "rule", hidden: "" });
  let drawn = null;
  let pointed = null;

  function pointAt(index) {
    pointed = index === null || !drawn ? null : Math.min(Math.max(index, 0), drawn.points.length - 1);
    rule.hidden = readout.hidden = pointed === null;
    if (pointed === null) return;
    const x = drawn.x(drawn.points[pointed].x);
    const flipped = x > frame.clientWidth / 2;
    rule.style.left = `${x}px`;
    readout.style.left = flipped ? "auto" : `${x + 10}px`;
    readout.style.right = flipped ? `${frame.clientWidth - x + 10}px` : "auto";
    show(readout, drawn.read(drawn.points[pointed]));
  }

  function follow(event) {
    const x = event.clientX - frame.getBoundingClientRect().left;
    const distances = drawn?.points.map((point) => Math.abs(drawn.x(point.x) - x)) ?? [];
    pointAt(distances.indexOf(Math.min(...distances)));
  }

  function step(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Escape") pointAt(null);
    if (!move) return;
    event.preventDefault();
    pointAt(pointed === null ? Infinity : pointed + move);
  }

  const frame = html(
    "div",
    {
      class: "frame",
      tabindex: 0,
      role: "group",
      "aria-label": "Chart of the leaders. The arrow keys read it out.",
      onpointermove: follow,
      onpointerdown: follow,
      onpointerleave: (event) => event.pointerType === "mouse" && pointAt(null),
      onblur: () => pointAt(null),
      onkeydown: step,
    },
    picture,
    rule,
    readout,
  );
  const element = html("section", { id: "chart" }, head, frame, legend);

  function update(view, period, route, colours) {
    element.hidden = !period;
    if (!period) return;
    const byRank = route.chart === "ranks";
    const kinds = [["Scores", { chart: null }, !byRank], ["Ranks", { chart: "ranks" }, byRank]];
    show(head, html("h2", {}, "Over time"), choices("Chart", kinds));
    const marks = marksOf(view.drift, period);
    drawn = period.points.length < 2 ? null : draw(period, marks, colours, route, frame.clientWidth);
    const nothing = period.start === period.end
      ? "No history yet. It gains a point as each period of the ballots' time ends."
      : "No ballots came in this period.";
    show(picture, drawn ? drawn.picture : empty(nothing));
    const entries = [...colours].map(([item, colour]) =>
      itemLink(item, "legend", html("i", { class: `dot ${colour}` }), named(item)),
    );
    const drift = html("span", {}, html("i", { class: "flag" }), "Drift alert");
    show(legend, drawn && [entries, marks.length > 0 && drift]);
    pointAt(pointed);
  }
  return { element, update };
}

function marksOf(alerts, { place, from, to }) {
  return alerts
    .map((alert) => [place(alert.since_ts ?? alert.ts, alert.since_events), place(alert.ts, alert.events)])
    .filter(([, raised]) => from <= raised && raised <= to);
}

function draw(period, marks, colours, route, width) {
  const byRank = route.chart === "ranks";
  const wide = width > 640;
  const box = { left: 38, right: width - (wide ? 170 : 10), top: 22, bottom: wide ? 320 : 250 };
  const x = scale(period.from, period.to, box.left, box.right);
  const points = spaced(period.points, x, byRank ? 16 : 3);
  const valueOf = (point, item) => {
    const index = point.ranking.indexOf(item);
    return index < 0 ? null : byRank ? index + 1 : point.scores[index];
  };
  const valuesOf = (item) => points.map((point) => valueOf(point, item)).filter((v) => v !== null);
  const { y, ticks } = byRank
    ? rankAxis(points, valuesOf(route.item), box)
    : scoreAxis([...colours.keys()].map(valuesOf), box);

  const line = (item, kind) => {
    const pairs = points.map((point) => {
      const value = valueOf(point, item);
      return value === null ? null : [x(point.x), y(value)];
    });
    return svg("path", { class: `line ${kind}`, d: pathOf(pairs, byRank) });
  };
  const emphasis = (item) => (route.item ? (item === route.item ? "chosen" : "faint") : "");
  const others = new Set(points.toReversed().flatMap((point) => point.ranking.slice(0, DEPTH)));
  const lines = [
    [...others].filter((item) => !colours.has(item)).slice(0, MOST_IN_GREY).map((item) => line(item, "other")),
    [...colours].toReversed().map(([item, colour]) => line(item, `${colour} ${emphasis(item)}`)),
  ];
  const ends = [...colours]
    .filter(([item]) => valueOf(points.at(-1), item) !== null)
    .map(([item, colour]) => ({ item, colour, y: y(valueOf(points.at(-1), item)) }));

  const window = { x: 0, y: box.top - 8, width, height: box.bottom - box.top + 16 };
  const picture = svg(
    "svg",
    { width, height: box.bottom + 30, "aria-hidden": "true" },
    ticks.map(([value, label]) => gridLine(y(value), box.left, box.right, label)),
    axisTicks(period, (box.right - box.left) / 70).map(([value, label]) =>
      svg("text", { class: "tick", x: Math.min(x(value), width - 22), y: box.bottom + 24, "text-anchor": "middle" }, label),
    ),
    marks.map(([onset, raised]) => driftMark(Math.max(x(onset), box.left), x(raised), box, marks.length)),
    svg("svg", { ...window, viewBox: Object.values(window).join(" ") }, lines),
    wide && endLabels(ends, box),
  );
  return { picture, points, x, read: (point) => reading(point, period, colours) };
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
  return { y: scale(1, depth, box.top, box.bottom), ticks: [...ranks].map((rank) => [rank, ordinal(rank)]) };
}

function scoreAxis(series, box) {
  // A stream's first scores are wild, and must not flatten the rest.
  const values = series.flatMap((line) => line.slice(Math.floor(line.length / 30)));
  const margin = (Math.max(...values) - Math.min(...values)) / 25 || 0.5;
  const [low, high] = values.length ? [Math.min(...values) - margin, Math.max(...values) + margin] : [0, 1];
  const ticks = roundTicks(low, high, 7, 0.01).map((score) => [score, decimal(score).replace(/\.?0+$/, "")]);
  return { y: scale(low, high, box.bottom, box.top), ticks };
}

/** A flag where the alert was raised, with a tail back to its onset. */
function driftMark(onset, raised, box, count) {
  const height = box.top - 15;
  return [
    count <= 12 && svg("path", { class: "tail", d: `M${onset},${height}H${raised}V${box.bottom}` }),
    svg("path", { class: "mark", d: `M${raised - 5},${height - 3}h10l-5,9z` }),
  ];
}

/** Moved apart where they would overlap. */
function endLabels(ends, box) {
  const shown = ends.filter(({ y }) => y <= box.bottom + 1).sort((a, b) => a.y - b.y);
  const heights = [];
  for (const { y } of shown) heights.push(Math.max(y, (heights.at(-1) ?? -Infinity) + 15));
  return shown.map(({ item, colour, y }, n) => {
    const letters = [...item];
    const text = letters.length > 22 ? `${letters.slice(0, 21).join("")}…` : item;
    const height = Math.min(heights[n], box.bottom - 15 * (shown.length - 1 - n));
    return [
      svg("circle", { class: `end ${colour}`, cx: box.right, cy: y, r: 3.5 }),
      svg("text", { class: `label ${colour}`, x: box.right + 10, y: height + 4 }, text),
    ];
  });
}

function reading(point, period, colours) {
  const rows = point.ranking.map(
    (item, index) =>
      (colours.has(item) || !index) &&
      html(
        "p",
        {},
        html("span", {}, ordinal(index + 1), " "),
        html("i", { class: `dot ${colours.get(item) ?? "other"}` }),
        named(item),
        html("span", {}, " ", decimal(point.scores[index])),
      ),
  );
  return [html("strong", {}, period.say(point.x)), rows];
}
