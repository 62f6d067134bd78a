// The chart's section: which items it colours, its legend, and its reading at the pointer.
import { empty, html, named, show } from "./dom.js";
import { drawLines } from "./lines.js";
import { reigns } from "./period.js";
import { choices, itemLink } from "./route.js";
import { rankIn } from "./scores.js";
import { ordinal } from "./words.js";

const COLOURS = 8;

/** The chosen item alone. Without one: the leaders, those who led longest, and those of the latest alerts. */
export function colouredItems({ points, last }, alerts, chosen) {
  if (chosen) return [chosen];
  const leaders = last.ranking.slice(0, 3);
  const past = reigns({ points }).filter(([item, share]) => share > 0.04 && !leaders.includes(item)).map(([item]) => item);
  const isDrawn = (item) => points.some(({ ranking }) => ranking.includes(item));
  const moved = alerts.slice(-4).toReversed().map(({ item }) => item).filter(isDrawn);
  const items = new Set([...leaders, ...past.slice(0, 3), ...moved, ...past, ...last.ranking.slice(0, 6)]);
  return [...items].slice(0, COLOURS);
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

  /** `past` is the chosen item's own history, which goes on where it is not among the leaders. */
  function update(scene, alerts, past) {
    element.hidden = !scene;
    if (!scene) return;
    const { period, route, colours } = scene;
    const byRank = route.chart === "ranks";
    const kinds = [["Scores", { chart: null }, !byRank], ["Ranks", { chart: "ranks" }, byRank]];
    show(head, html("h2", {}, "Over time"), choices("Chart", kinds));
    const all = period.points.map((point) => ({ ...point, chosen: standingAt(point, route.item, past) }));
    // An item's chart covers only its own time.
    const isKnown = ({ chosen }) => chosen || !route.item;
    const points = all.slice(all.findIndex(isKnown), all.findLastIndex(isKnown) + 1);
    const extent = route.item ? { ...period, from: points[0]?.x, to: points.at(-1)?.x } : period;
    const isEmpty = !points.length || (all.length < 2 && period.start < period.end);
    const marks = alerts.filter(({ raised }) => raised >= extent.from && raised <= extent.to);
    const read = (point) => reading(point, scene);
    drawn = isEmpty ? null : { ...drawLines(points, marks, { ...scene, period: extent }, frame.clientWidth), read };
    const nothing = route.item ? "History holds nothing of it in this period." : "No ballots came in this period.";
    show(picture, drawn ? drawn.picture : empty(nothing));
    const entries = [...colours].map(([item, colour]) => itemLink(item, "legend", html("i", { class: `dot ${colour}` })));
    const drift = html("span", {}, html("i", { class: "flag" }), "Drift alert");
    show(legend, drawn && [entries, marks.length > 0 && drift]);
    pointAt(pointed);
  }
  return { element, update };
}

/** As the point lists it, or else as it stood after its last ballot. It is undefined before its first and after its last. */
export function standingAt(point, item, past) {
  const rank = rankIn(point, item);
  if (rank) return { rank, score: point.scores[point.ranking.indexOf(item)] };
  return point.x <= past.at(-1)?.x ? past.findLast(({ x }) => x <= point.x) : undefined;
}

function reading(point, { period, route, colours, scale }) {
  const row = (item, { rank, score }) =>
    html(
      "p",
      {},
      html("span", {}, rank ? ordinal(rank) : "–", " "),
      html("i", { class: `dot ${colours.get(item) ?? "other"}` }),
      named(item),
      html("span", {}, " ", scale.say(score)),
    );
  const listed = point.ranking.filter((item, n) => colours.has(item) || !n);
  return [
    html("strong", {}, period.say(point.x)),
    listed.map((item) => row(item, standingAt(point, item, []))),
    point.chosen && !listed.includes(route.item) && row(route.item, point.chosen),
  ];
}
