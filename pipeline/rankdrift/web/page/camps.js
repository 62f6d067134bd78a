// The camps: their sizes, their orders, and where they disagree.
import { empty, html, named, note } from "./dom.js";
import { counted, percent } from "./words.js";

const CAMP_LEADERS = 10;
const MOST_DISPUTES = 6;

/** `absence` says why there is no mixture. */
export function camps({ mixture, consensus, drift }, absence) {
  const heading = html("h2", {}, "Camps");
  if (!mixture) return [heading, note(absence)];
  const { components: found, rankings, voters, notes = [] } = mixture;
  const ballots = `the last ${counted(rankings, "ballot")}`;
  if (found.length < 2) return [heading, empty(`No separate camps show in ${ballots}.`), notes.map((text) => note(text))];
  const pairs = found.flatMap((one, n) => found.slice(n + 1).map((other) => [one, other]));
  const disputes = pairs.map((pair) => disputesOf(...pair).slice(0, Math.ceil(MOST_DISPUTES / pairs.length)));
  const telling = new Set([...disputes.flat(2), ...pairs.flatMap(firstDifference)]);
  const shifted = drift.some((alert) => alert.since_events > consensus?.events - rankings);
  const caveat = shifted && " Opinion shifted among those, so these may be the same people before and after.";
  return [
    heading,
    html("p", {}, html("strong", {}, `${found.length} camps`), ` show in ${ballots}. Each is a group that ranks alike.`, caveat),
    html("div", { class: "camps" }, found.map((component, index) => camp(component, index, voters ? "voters" : "ballots", telling))),
    html("h3", {}, "Where they disagree"),
    html("ul", { class: "disputes" }, pairs.map((pair, n) => disagreement(...pair, disputes[n]))),
    notes.map((text) => note(text)),
  ];
}

/** Below its leaders it lists only the `telling` items, which show how the camps differ. */
function camp({ id, weight, ranking }, index, members, telling) {
  const bounds = `${percent(weight.lower)} to ${percent(weight.upper)}`;
  const edges = { left: `${100 * weight.lower}%`, right: `${100 - 100 * weight.upper}%` };
  const isListed = (n) => n < CAMP_LEADERS || telling.has(ranking[n]);
  const entry = (item, n) => html("li", { value: n + 1, class: !isListed(n - 1) && "apart" }, named(item));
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
    html("ol", {}, ranking.map((item, n) => isListed(n) && entry(item, n))),
  );
}

function disagreement(one, other, disputes) {
  const unsure = `Camps ${one.id} and ${other.id} have too few ballots to be sure of any.`;
  if (!disputes.length) return html("li", { class: "quiet" }, unsure);
  return disputes.map(([a, b]) =>
    html("li", {}, `Camp ${one.id} prefers `, named(a), " to ", named(b), `; camp ${other.id} the reverse.`),
  );
}

function firstDifference([one, other]) {
  const place = one.ranking.findIndex((item, n) => item !== other.ranking[n]);
  return [one.ranking[place], other.ranking[place]];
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

/** The pairs that two camps surely order differently: the widest first, with no item twice. */
function disputesOf(one, other) {
  const reversed = surelyBelow(other);
  const [here, there] = [one, other].map(({ ranking }) => new Map(ranking.map((item, n) => [item, n])));
  const width = ([a, b]) => Math.min(here.get(b) - here.get(a), there.get(a) - there.get(b));
  const used = new Set();
  return [...surelyBelow(one)]
    .flatMap(([a, lower]) => [...lower].filter((b) => reversed.get(b)?.has(a)).map((b) => [a, b]))
    .sort((first, second) => width(second) - width(first))
    .filter(([a, b]) => !used.has(a) && !used.has(b) && used.add(a).add(b));
}
