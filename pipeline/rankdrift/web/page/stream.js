// One stream's screen.
import { alerts } from "./alerts.js";
import { camps } from "./camps.js";
import { changes } from "./changes.js";
import { chartSection, colouredItems, recolour } from "./chart.js";
import { empty, html, named, show } from "./dom.js";
import { periodBar, periodOf } from "./period.js";
import { predictionError, rejections } from "./quality.js";
import { leaderboard } from "./standings.js";
import { counted, lately, moment, number } from "./words.js";

const SURE = 0.95;

export function streamScreen(name, source, redraw) {
  const section = (id) => html("section", { id, hidden: "" });
  const ids = ["leaderboard", "changes", "alerts", "camps", "predictions", "rejected"];
  const [board, changed, drift, groups, errors, rejected] = ids.map(section);
  const [intro, facts] = [html("div", { class: "intro" }), html("p", { class: "note" })];
  const details = html("details", {}, html("summary", {}, "How this is worked out"), facts);
  const [bar, chart, colours] = [periodBar(), chartSection(), new Map()];
  const columns = html("div", { class: "columns" }, board, html("div", {}, drift, changed));
  const title = source.title(name);
  let view;
  const stop = source.watch(name, (latest) => {
    view = latest;
    redraw();
  });

  function draw(route) {
    const consensus = view?.consensus;
    const period = consensus && periodOf(view, route);
    if (period) recolour(colours, colouredItems(period, route.item));
    const remarks = source.remarks(name).map((words) => html("p", { class: "warning" }, words));
    show(intro, html("h1", {}, named(title)), introduction(view, source.live), remarks);
    bar.update(period);
    chart.update(view, period, route, colours);
    show(board, period && leaderboard(consensus, period, route, colours));
    show(drift, period && alerts(view.drift, period, route));
    show(changed, period && period.start < period.end && changes(period));
    show(groups, view?.mixture && camps(view));
    errors.hidden = false; // so that it has a width
    const padding = 2 * parseFloat(getComputedStyle(errors).paddingLeft);
    show(errors, view?.errors && predictionError(view.errors, errors.clientWidth - padding));
    show(rejected, view && rejections(view.rejected, source.live));
    details.hidden = !consensus;
    show(facts, consensus && method(consensus));
  }
  const elements = [intro, bar.element, chart.element, columns, groups, errors, rejected, details];
  return { title, elements, draw, stop };
}

function introduction(view, live) {
  if (view === undefined) return empty("Loading…");
  if (view === null) {
    return empty("No stream has this name.", live && " It will appear here with its first ballot.");
  }
  const { consensus, split } = view;
  if (!consensus) return null;
  const { ranking, confidence, events, items, inactive = 0, ts, journal } = consensus;
  const close = ranking.length > 1 && confidence[0] < SURE;
  const runnerUp = close ? [", though not yet clear of ", named(ranking[1]), "."] : [", clear of ", named(ranking[1]), "."];
  const facts = [
    counted(events, "ballot"),
    counted(items - inactive, "item"),
    ts && `last ballot ${lately(ts, live)}`,
    live && journal && reach(journal),
  ];
  return [
    ranking.length > 0 && html("p", { class: "lead" }, named(ranking[0]), " leads", ranking.length > 1 ? runnerUp : "."),
    html("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    split &&
      html(
        "p",
        { class: "warning" },
        "This stream is split: its ballots arrive on several partitions, which are ranked apart. ",
        "This is the largest part. Give all its producers the same partitioner.",
      ),
  ];
}

function reach({ ballots, since }) {
  if (!ballots) return "no ballot can be corrected";
  return `corrections reach back ${counted(ballots, "ballot")}${since ? `, to ${moment(Date.parse(since))}` : ""}`;
}

function method({ model, effective_events: memory, rho, theta }) {
  const scores = model === "pairwise"
    ? "Scores are strengths on the Bradley-Terry scale: an item that is 1 ahead wins about 73% of the time."
    : "Scores are Borda points: an item earns one for each item that a ballot puts below it.";
  const terms = [["ρ", rho], ["θ", theta]].filter(([, value]) => value !== null);
  return [
    `${scores} The ranking rests on the equivalent of about ${number(Math.round(memory))} ballots. `,
    `Model: ${[model, ...terms.map(([term, value]) => `${term} ${value.toPrecision(4)}`)].join(", ")}.`,
  ];
}
