// The leaderboard: as it stands, as it stood at the period's end, or what a search finds.
import { empty, html, note, table } from "./dom.js";
import { linear } from "./plot.js";
import { address, choices, itemLink, link, pageOf, pager } from "./route.js";
import { isLevel, rankIn } from "./scores.js";
import { YEAR, counted, moment, number } from "./words.js";

const FIRST_ROWS = 20;
const PAGE_ROWS = 100;

export const STATUS_MEANINGS = {
  provisional: "Too little is known for a rank, which comes with more ballots.",
  inactive: "Not listed in any ballot for a long time. The next one brings the rank back.",
};

export function statusCounts({ items, provisional = 0, inactive = 0 }) {
  return { ranked: items - provisional - inactive, provisional, inactive };
}

/** Whether its leaders are all the ranked items. */
export function listsAll(consensus) {
  return consensus.ranking.length >= statusCounts(consensus).ranked;
}

export function movement(places) {
  if (!places) return html("span", { class: "quiet", role: "img", "aria-label": "no change" }, "–");
  const [kind, arrow] = places > 0 ? ["up", "▲"] : ["down", "▼"];
  const label = `${kind} ${Math.abs(places)}`;
  return html("span", { class: kind, role: "img", "aria-label": label }, `${arrow} ${Math.abs(places)}`);
}

export function rankRange({ best_rank: best, worst_rank: worst }) {
  return best ? [...new Set([best, worst])].map(number).join("–") : "";
}

export function leaderboard(scene) {
  const { consensus, period, route } = scene;
  const counts = statusCounts(consensus);
  const statuses = Object.keys(counts).filter((name) => counts[name] > 0);
  const status = statuses.includes(route.status) ? route.status : statuses[0];
  const limit = route.page || route.find ? PAGE_ROWS : FIRST_ROWS;
  const found = linesOf(scene, status, (pageOf(route) - 1) * limit, limit);
  const title = route.find ? "Search results" : period.isPast ? `Leaderboard ${period.on(period.last.x)}` : "Leaderboard";
  const tab = (name) => [`${number(counts[name])} ${name}`, { status: name, page: null }, name === status];
  const isWhole = !route.find && !period.isPast;
  const tabs = isWhole && statuses.length > 1 && choices("Status", statuses.map(tab));
  const head = html("div", { class: "head" }, html("h2", {}, title), tabs);
  if (!found) return [head, empty("Loading…")];
  if (!found.total && route.find) return [head, empty("No item's name holds that text.")];
  if (!found.total) return [head, empty(period.last.events ? "No item is ranked." : "No ballot counts now.")];
  const { items: lines, total } = found;
  const further = limit === PAGE_ROWS
    ? pager(pageOf(route), Math.ceil(total / limit))
    : total > limit && link({ page: 1 }, "all", {}, `Show all ${number(total)}`);
  const columns = columnsOf(lines, scene);
  const rows = lines.map((line) =>
    html("tr", {}, columns.map(([, kind, cell]) => html(kind ? "td" : "th", { class: kind, scope: !kind && "row" }, cell(line)))),
  );
  return [
    head,
    note(isWhole && STATUS_MEANINGS[status], explanation(columns.map(([name]) => name), period)),
    table(columns, rows, "standings"),
    html("p", { class: "more" }, further, outsideLinks(scene)),
  ];
}

/** A page of `items` and their `total`, or nothing while it loads. The leaders come from the consensus, which is never behind. */
function linesOf({ consensus, period, route, items }, status, offset, limit) {
  const { last, isPast } = period;
  const then = (item) => ({ item, rank: rankIn(last, item), score: last.scores[last.ranking.indexOf(item)] });
  if (route.find) {
    const found = items.page(route.find.trim(), offset, limit);
    const byRank = (a, b) => (a.rank || Infinity) - (b.rank || Infinity) || 0;
    return found && isPast ? { ...found, items: found.items.map(({ item }) => then(item)).sort(byRank) } : found;
  }
  const counts = statusCounts(consensus);
  const total = isPast ? last.ranking.length : (counts[status] ?? 0);
  if (isPast || !total || (status === "ranked" && last.ranking.length >= Math.min(offset + limit, total))) {
    const standings = (!isPast && consensus.standings) || [];
    const listed = last.ranking.slice(offset, offset + limit);
    return { items: listed.map((item, n) => ({ ...then(item), ...standings[offset + n] })), total };
  }
  const before = { ranked: 0, provisional: counts.ranked, inactive: counts.ranked + counts.provisional }[status];
  const found = items.page("", before + offset, limit);
  return found && { items: found.items.filter((line) => line.status === status), total };
}

/** Each column's heading, class and cell. One that no line can fill is left out. */
function columnsOf(lines, { consensus, period, route, colours, scale }) {
  const any = (field) => lines.some((line) => line[field] || (field !== "rank" && line[field] === 0));
  const bounds = lines.flatMap(({ lower, upper }) => [lower, upper]).filter(Number.isFinite);
  const across = linear(Math.min(...bounds), Math.max(...bounds), 2, 98);
  const place = ({ item, rank }) => (isLevel(period.last, item) ? `=${rankIn(period.last, item)}` : rank ? number(rank) : "–");
  const name = ({ item, status, group }) => [
    itemLink(item, "row"),
    route.find && STATUS_MEANINGS[status] && [" ", html("span", { class: "tag" }, status)],
    consensus.groups > 1 && group > 0 && [" ", html("span", { class: "tag" }, `group ${group}`)],
  ];
  const move = (line) => moveCell(line, period, consensus);
  const hasInactive = lines.some(({ status }) => status === "inactive");
  return [
    any("rank") && ["#", "rank", place],
    ["Item", null, name],
    period.baseline && lines.some(move) && ["Move", "figure", move],
    any("best_rank") && ["Could be", "figure quiet", rankRange],
    [scale.name, "figure", ({ score }) => (score === undefined ? "–" : scale.say(score))],
    any("upper") && ["Likely range", "drawn roomy", (line) => interval(line, across, scale, colours.get(line.item))],
    hasInactive && ["Last listed", "figure quiet roomy", ({ last_seen: seen }) => seen && moment(Date.parse(seen))],
    any("ballots") && ["Ballots", `figure quiet ${any("rank") ? "roomy" : ""}`, ({ ballots }) => number(ballots)],
  ].filter(Boolean);
}

function explanation(headings, { baseline, isPast, say }) {
  return [
    headings.includes("Move") && ` Moves are since ${say(baseline.x)}.`,
    headings.includes("Could be") && " Ranges hold the true rank and score about 19 times in 20.",
    isPast && " History keeps the leaders' ranks and scores alone.",
  ];
}

function moveCell({ item, rank }, period, consensus) {
  const was = rankIn(period.baseline, item);
  if (was && rank) return movement(was - rank);
  return rank > 0 && isNew(item, period, consensus) && html("span", { class: "new" }, "new");
}

/** History lists only the leaders, so where there are more items, one that it lacks may be old. */
function isNew(item, { all, last, dated }, consensus) {
  const entry = all.find(({ ranking }) => ranking.includes(item));
  return listsAll(consensus) && entry?.events > last.events / 2 && (!dated || last.x - entry.x < YEAR);
}

function interval({ score, lower, upper }, across, scale, colour = "other") {
  const label = `${scale.say(lower)} to ${scale.say(upper)}`;
  return html(
    "div",
    { class: `interval ${colour}`, role: "img", "aria-label": label, title: label },
    html("i", { style: { left: `${across(lower)}%`, right: `${100 - across(upper)}%` } }),
    html("b", { style: { left: `${across(score)}%` } }),
  );
}

function outsideLinks({ consensus, period, route, items, title }) {
  const csv = `Download ${period.isPast ? "today's" : "all"} ${counted(consensus.items, "item")} as CSV`;
  const [text, embed] = route.embed ? ["Open the full page", null] : ["Table only, to embed", "table"];
  return [
    html("a", { href: items.csv, download: `${title.replace(/\.\w+$/, "")}-standings.csv`, "data-key": "csv" }, csv),
    html("a", { href: address({ embed }), target: route.embed && "_blank", "data-key": "embed" }, text),
  ];
}
