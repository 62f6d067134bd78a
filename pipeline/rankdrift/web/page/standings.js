// The leaderboard as it stands.
import { empty, html, named, table } from "./dom.js";
import { scale } from "./plot.js";
import { itemLink, link } from "./route.js";
import { counted, decimal, moment, number } from "./words.js";

const FIRST_ROWS = 20;

export function movement(places) {
  if (!places) return html("span", { class: "quiet", role: "img", "aria-label": "no change" }, "–");
  const [kind, arrow] = places > 0 ? ["up", "▲"] : ["down", "▼"];
  const label = `${kind} ${Math.abs(places)}`;
  return html("span", { class: kind, role: "img", "aria-label": label }, `${arrow} ${Math.abs(places)}`);
}

export function leaderboard(consensus, period, route, colours) {
  const heading = html("h2", {}, "Leaderboard");
  if (!consensus.ranking.length) return [heading, empty(consensus.events ? "No item is active." : "No ballot counts now.")];
  const count = route.rows === "all" ? Infinity : FIRST_ROWS;
  // An older worker's messages have no standings.
  const lines = consensus.ranking.slice(0, count).map((item, n) => {
    const score = consensus.scores[item];
    return { item, score, lower: score, upper: score, ...consensus.standings?.[n] };
  });
  const [low, high] = [Math.min(...lines.map((l) => l.lower)), Math.max(...lines.map((l) => l.upper))];
  const across = scale(low, high, 2, 98);
  const compared = period.start < period.end;
  const rows = lines.map((line, index) => {
    const was = period.first.ranking.indexOf(line.item);
    const move = was < 0 ? html("span", { class: "new" }, "new") : movement(was - index);
    const range = [...new Set([line.best_rank, line.worst_rank])].join("–");
    return html(
      "tr",
      { class: line.item === route.item && "chosen" },
      html("td", { class: "rank" }, index + 1),
      html("th", { scope: "row" }, itemLink(line.item, "row", named(line.item))),
      compared && html("td", { class: "figure" }, move),
      html("td", { class: "figure quiet" }, range),
      html("td", { class: "figure" }, decimal(line.score)),
      html("td", { class: "drawn" }, interval(line, across, colours.get(line.item))),
      html("td", { class: "figure quiet roomy" }, line.ballots ? number(line.ballots) : ""),
    );
  });
  const headings = [
    ["#", "rank"],
    ["Item"],
    compared && ["Move", "figure"],
    ["Could be", "figure"],
    ["Score", "figure"],
    ["Likely range", "drawn"],
    ["Ballots", "figure roomy"],
  ];
  const moves = compared ? `Moves are since ${period.say(period.from)}. ` : "";
  return [
    heading,
    html("p", { class: "note" }, moves, "Ranges hold the true rank and score about 19 times in 20."),
    table(headings.filter(Boolean), rows, "standings"),
    switches(consensus, route),
    route.inactive && inactiveTable(consensus),
  ];
}

function interval({ score, lower, upper }, across, colour = "other") {
  const label = `${decimal(lower)} to ${decimal(upper)}`;
  return html(
    "div",
    { class: `interval ${colour}`, role: "img", "aria-label": label, title: label },
    html("i", { style: { left: `${across(lower)}%`, right: `${100 - across(upper)}%` } }),
    html("b", { style: { left: `${across(score)}%` } }),
  );
}

function switches({ ranking, items, inactive = 0 }, route) {
  const all = route.rows === "all";
  const beyond = items - inactive - ranking.length;
  const more = `Show ${beyond ? "the top" : "all"} ${ranking.length}`;
  const idle = `${route.inactive ? "Hide" : "Show"} ${counted(inactive, "inactive item")}`;
  return html(
    "p",
    { class: "more" },
    ranking.length > FIRST_ROWS && link({ rows: all ? null : "all" }, "rows", {}, all ? "Show fewer" : more),
    inactive > 0 && link({ inactive: route.inactive ? null : "shown" }, "inactive", {}, idle),
    beyond > 0 && html("span", { class: "quiet" }, `${number(beyond)} more rank lower`),
  );
}

function inactiveTable({ inactive, inactive_items: listed = [] }) {
  const rows = listed.map(({ item, ballots, last_seen: seen }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, itemLink(item, "inactive", named(item))),
      html("td", { class: "figure quiet" }, seen && moment(Date.parse(seen))),
      html("td", { class: "figure quiet" }, number(ballots)),
    ),
  );
  const part = listed.length < inactive ? ` These are the ${listed.length} that left last.` : "";
  return inactive > 0 && [
    html("h3", {}, "Inactive"),
    html("p", { class: "note" }, "No ballot has listed them for a long time. They return when one does.", part),
    table([["Item"], ["Last listed", "figure"], ["Ballots", "figure"]], rows, "inactive"),
  ];
}
