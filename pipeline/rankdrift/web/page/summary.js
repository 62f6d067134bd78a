// What is said of a stream as a whole: who leads, what sways the votes, and how it is worked out.
import { empty, html, named, note, table, warning } from "./dom.js";
import { reigns } from "./period.js";
import { itemLink, link } from "./route.js";
import { levelWith } from "./scores.js";
import { statusCounts } from "./standings.js";
import { counted, lately, moment, number, percent } from "./words.js";

const MOST_LEVEL = 3;

/** For a stream that has no consensus. */
export function whyNoStandings(view, live) {
  if (view === undefined) return empty("Loading…");
  if (view === null) return empty("No stream has this name.", live && " It will appear here with its first ballot.");
  if (view.errors || view.mixture) return null;
  return warning("Nothing has counted in this stream: its records were rejected, for the reasons below.");
}

export function introduction({ consensus, period }, split, live) {
  const { ts, journal, groups } = consensus;
  const counts = Object.entries(statusCounts(consensus)).filter(([, count]) => count > 0);
  const present = link({ since: null, until: null, page: null }, "present", {}, "Back to the present");
  const facts = period.isPast
    ? [`${counted(period.last.events, "ballot")} by then · `, present]
    : [
        counted(consensus.events, "ballot"),
        counts.map(([status, count]) => (status === "ranked" ? counted(count, "item") : `${number(count)} ${status}`)),
        ts && `last ballot ${lately(ts, live)}`,
        live && journal && reach(journal),
      ].flat().filter(Boolean).join(" · ");
  return [
    html("p", { class: "lead" }, headline(consensus, period)),
    html("p", { class: "quiet" }, facts),
    groups > 1 && !period.isPast &&
      warning(
        `The items fall into ${number(groups)} groups that never met. `,
        "Scores compare only within a group, until a ballot links them.",
      ),
    split &&
      warning(
        "This stream is split: its ballots arrive on several partitions, which are ranked apart. ",
        "This is the largest part. Give all its producers the same partitioner.",
      ),
  ];
}

/** A lead is clear only if the leader's range of ranks holds no other, so the table cannot disagree. */
function headline({ standings, groups, provisional }, period) {
  const { last, isPast } = period;
  if (!last.ranking.length) return provisional > 0 && !isPast && "No item has enough ballots for a rank yet.";
  const [leader, second] = last.ranking.slice(0, 2).map((item) => itemLink(item, "lead"));
  const level = levelWith(last, last.scores[0]);
  const when = isPast ? ` ${period.on(last.x)}.` : ".";
  if (level.length > 1) {
    const names = level.map((item, n) => [n > 0 && (n < level.length - 1 ? ", " : " and "), itemLink(item, "lead")]);
    return [level.length > MOST_LEVEL ? `${number(level.length)} items` : names, isPast ? " were" : " are", " level at the top", when];
  }
  if (isPast) {
    const [[longest, share]] = reigns(period);
    const wasOther = share > 0.5 && longest !== last.ranking[0];
    return [leader, " led", when, wasOther && [" For most of the period, ", itemLink(longest, "lead"), " did."]];
  }
  if (!second) return [leader, " leads."];
  if (groups > 1) return [leader, " has the highest score, but no lead is sure."];
  return [leader, standings?.[0]?.worst_rank === 1 ? " leads, clear of " : " leads, though not yet clear of ", second, "."];
}

function reach({ ballots, since }) {
  if (!ballots) return "no ballot can be corrected";
  return `corrections reach back ${counted(ballots, "ballot")}${since ? `, to ${moment(Date.parse(since))}` : ""}`;
}

export function effects({ consensus, scale }) {
  const format = { maximumSignificantDigits: 2, signDisplay: "exceptZero" };
  const figure = (lead) => (lead * scale.unit).toLocaleString("en", format).replace("-", "−");
  const rows = (consensus.effects ?? []).map(({ name, estimate, lower, upper }) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, named(name)),
      html("td", { class: "figure" }, figure(estimate)),
      html("td", { class: "figure quiet" }, `${figure(lower)} to ${figure(upper)}`),
    ),
  );
  const home = consensus.effects?.find(({ name }) => name === "home");
  return rows.length > 0 && [
    html("h2", {}, "What sways the results"),
    note("The lead that one more unit of each gives a side. The scores are free of these effects."),
    table([["Effect"], [scale.name, "figure"], ["Likely range", "figure"]], rows, "effects"),
    home && note(`Between equals, the home side takes ${percent(1 / (1 + Math.exp(-home.estimate)))} of the wins.`),
  ];
}

export function method({ model, effective_events: memory, rho, theta }) {
  const scores = model === "pairwise"
    ? "Scores are strengths on the Bradley-Terry scale: an item that is 1 ahead takes about 73% of the wins. " +
      "On Elo's scale, that is 174 points, and a score of 0 is 1500."
    : "Scores are mean Borda points: in each ballot an item earns 1, and 1 more for each item below it.";
  const terms = [["ρ", rho], ["θ", theta]].filter(([, value]) => value !== null);
  return [
    `${scores} The ranking rests on the equivalent of about ${number(Math.round(memory))} ballots. `,
    `Model: ${[model, ...terms.map(([term, value]) => `${term} ${value.toPrecision(4)}`)].join(", ")}.`,
  ];
}
