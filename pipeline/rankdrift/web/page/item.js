// One item's own view: its standing, its record, and its chances against any other.
import { standingAt } from "./chart.js";
import { empty, html, note, show, table } from "./dom.js";
import { itemLink, searchField } from "./route.js";
import { chancesOf, rankWords } from "./scores.js";
import { STATUS_MEANINGS, rankRange, statusCounts } from "./standings.js";
import { chance, lately, number } from "./words.js";

const MOST_RIVALS = 8;

/** The item's history on the chart's axis. Its last entry is its present standing. */
export function pastOf({ period, route, items }) {
  const history = period.dated ? items.history(route.item) : [];
  const past = history.map((entry) => ({ ...entry, x: period.closing(entry.ts) }));
  const row = items.row(route.item);
  return row && row.status !== "inactive" ? [...past.slice(0, -1), { ...row, x: period.end }] : past.slice(0, -1);
}

export function itemSummary({ consensus, period, route, items, scale }, past, live) {
  const row = items.row(route.item);
  if (row === undefined) return empty("Loading…");
  if (row === null) return empty("This stream has no item of this name now.");
  const { status, rank, score, lower, upper, ballots, wins, ties, losses, last_seen: seen } = row;
  const now = period.all.at(-1);
  const then = period.isPast && standingAt(period.last, route.item, past);
  const stood = then?.rank
    ? `${rankWords(period.last, route.item, then.rank)}, with ${scale.say(then.score)},`
    : "not among the leaders";
  const fact = (name, value, detail) => html("div", {}, html("dt", {}, name), html("dd", {}, html("strong", {}, value), note(detail)));
  const hasRaces = wins + ties + losses > ballots;
  const field = `of ${number(statusCounts(consensus).ranked)}${consensus.groups > 1 ? `, in group ${row.group}` : ""}`;
  return [
    period.isPast && html("p", { class: "lead" }, `It was ${stood} ${period.on(period.last.x)}. Today:`),
    html(
      "dl",
      { class: "facts" },
      rank
        ? fact("Rank", rankWords(now, route.item, rank), `${field}; could be ${rankRange(row)}`)
        : fact("Rank", status, STATUS_MEANINGS[status]),
      fact(scale.name, scale.say(score), `likely ${scale.say(lower)} to ${scale.say(upper)}`),
      fact("Won, tied, lost", [wins, ties, losses].map(number).join(" – "), hasRaces && "against each other side"),
      fact("Ballots", number(ballots), seen && `last listed ${lately(seen, live)}`),
    ),
  ];
}

/** Its field is made once, so that an update cannot interrupt typing. */
export function chancesSection() {
  const [search, list] = [searchField("Find an opponent", "versus"), html("div")];
  const head = html("div", { class: "head" }, html("h2", {}, "Chances"), search.element);
  const element = html("section", { id: "chances" }, head, list);

  function update(scene) {
    const row = scene?.items.row(scene.route.item);
    element.hidden = !row;
    if (!row) return;
    search.update();
    const rivals = rivalsOf(row, scene)?.filter(({ item }) => item !== row.item);
    show(list, !rivals ? empty("Loading…") : rivals.length ? chancesTable(row, rivals, scene) : empty("No other item was found."));
  }
  return { element, update };
}

/** Those that the reader looks for, or else the leader and the item's neighbours. */
function rivalsOf({ rank }, { route, items }) {
  if (route.versus) {
    const text = route.versus.trim();
    const found = items.page(text, 0, MOST_RIVALS);
    // Among many matches, the one with this very name might not be on the first page.
    const exact = found?.total > MOST_RIVALS && items.row(text);
    return exact ? [exact, ...found.items.filter(({ item }) => item !== text)] : found?.items;
  }
  const offset = Math.max((rank ?? 1) - 3, 1);
  const pages = [items.page("", 0, 1), items.page("", offset, 5)];
  return pages.every(Boolean) ? pages.flatMap((page) => page.items) : undefined;
}

function chancesTable(row, rivals, { consensus, period }) {
  const forecasts = consensus.model === "pairwise";
  const outcomes = forecasts ? ["win", consensus.tie_odds > 0 && "tie", "loss"].filter(Boolean) : [];
  const rows = rivals.map((rival) => {
    const chances = chancesOf(row, rival, consensus);
    const figures = chances
      ? [...outcomes, "better"].map((outcome) => html("td", { class: "figure" }, chance(chances[outcome])))
      : html("td", { class: "figure quiet", colspan: outcomes.length + 1 }, "in groups that never met");
    const rank = html("td", { class: "rank" }, rival.rank ? number(rival.rank) : "–");
    return html("tr", {}, rank, html("th", { scope: "row" }, itemLink(rival.item, "rival")), figures);
  });
  const names = { win: "Win", tie: "Tie", loss: "Loss" };
  const headings = [["#", "rank"], ["Against"], ...outcomes.map((outcome) => [names[outcome], "figure"]), ["Truly better", "figure"]];
  return [
    note(
      period.isPast && "These are today's. ",
      forecasts && "The outcomes are for their next meeting, on equal terms. ",
      "“Truly better” is the chance that it would come out ahead over very many ballots.",
    ),
    table(headings, rows, "chances"),
  ];
}
