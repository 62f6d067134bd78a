// The camps: their sizes, their orders, and where they disagree.
import { empty, html, named } from "./dom.js";
import { counted, percent } from "./words.js";

const CAMP_LEADERS = 10;
const MOST_DISPUTES = 5;

export function camps({ mixture, consensus, drift }) {
  const found = mixture.components;
  const heading = html("h2", {}, "Camps");
  const ballots = `the last ${counted(mixture.rankings, "ballot")}`;
  if (found.length < 2) {
    return [heading, empty(`No separate camps show in ${ballots}.`), notesOf(mixture)];
  }
  const disputes = disputesOf(found).map(({ one, other, a, b }) =>
    html("li", {}, `Camp ${one.id} prefers `, named(a), " to ", named(b), `; camp ${other.id} the reverse.`),
  );
  const shifted = drift.some((alert) => alert.since_events > consensus.events - mixture.rankings);
  const caveat = shifted && " Opinion shifted among those, so these may be the same people before and after.";
  return [
    heading,
    html("p", { class: "note" }, `Groups that rank alike, in ${ballots}.`, caveat),
    html("div", { class: "camps" }, found.map((component, index) => camp(component, index, mixture.voters ? "voters" : "ballots"))),
    html("h3", {}, "Where they disagree"),
    disputes.length
      ? html("ul", { class: "disputes" }, disputes)
      : empty("There are too few ballots to be sure of any disagreement."),
    notesOf(mixture),
  ];
}

function notesOf({ notes = [] }) {
  return notes.map((note) => html("p", { class: "note" }, note));
}

function camp({ id, weight, ranking }, index, members) {
  const bounds = `${percent(weight.lower)} to ${percent(weight.upper)}`;
  const edges = { left: `${100 * weight.lower}%`, right: `${100 - 100 * weight.upper}%` };
  return html(
    "div",
    {},
    html("h3", {}, `Camp ${id}`),
    html("p", {}, html("strong", {}, percent(weight.estimate)), html("span", { class: "quiet" }, ` of ${members} (${bounds})`)),
    html(
      "div",
      { class: `interval share c${index % 8}`, "aria-hidden": "true" },
      html("i", { style: edges }),
      html("b", { style: { left: `${100 * weight.estimate}%` } }),
    ),
    html("ol", {}, ranking.slice(0, CAMP_LEADERS).map((item) => html("li", {}, named(item)))),
  );
}

/** Each item, with all that the camp surely puts below it. */
function surelyBelow({ ranking, preferred }) {
  const below = new Map(ranking.map((item) => [item, new Set()]));
  const lowestFirst = preferred.toSorted(([a], [b]) => ranking.indexOf(b) - ranking.indexOf(a));
  for (const [a, b] of lowestFirst) {
    for (const item of [b, ...(below.get(b) ?? [])]) below.get(a)?.add(item);
  }
  return below;
}

/** Pairs that two camps surely order differently: the widest, with no item twice. */
function disputesOf(found) {
  const orders = found.map(surelyBelow);
  const gap = ({ ranking }, a, b) => ranking.indexOf(b) - ranking.indexOf(a);
  const all = found.flatMap((one, n) =>
    found.slice(n + 1).flatMap((other, m) =>
      [...orders[n]].flatMap(([a, lower]) =>
        [...lower]
          .filter((b) => orders[n + 1 + m].get(b)?.has(a))
          .map((b) => ({ one, other, a, b, width: Math.min(gap(one, a, b), gap(other, b, a)) })),
      ),
    ),
  );
  const used = new Set();
  return all
    .sort((a, b) => b.width - a.width)
    .filter(({ a, b }) => !used.has(a) && !used.has(b) && used.add(a).add(b))
    .slice(0, MOST_DISPUTES);
}
