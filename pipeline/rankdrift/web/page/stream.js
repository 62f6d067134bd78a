// One stream's screen: its overview, one item's view, a search, or the table alone.
import { alerts, isWithin, placedAlerts } from "./alerts.js";
import { camps } from "./camps.js";
import { changes } from "./changes.js";
import { chartSection, colouredItems, recolour } from "./chart.js";
import { html, named, show } from "./dom.js";
import { chancesSection, itemSummary, pastOf } from "./item.js";
import { periodBar, periodOf } from "./period.js";
import { predictionError, rejections } from "./quality.js";
import { choices, link, searchField } from "./route.js";
import { scaleOf } from "./scores.js";
import { leaderboard } from "./standings.js";
import { effects, introduction, method, whyNoStandings } from "./summary.js";

export function streamScreen(name, source, redraw) {
  const section = (id) => html("section", { id, hidden: "" });
  const ids = ["leaderboard", "changes", "alerts", "effects", "camps", "predictions", "rejected"];
  const [board, changed, drift, sways, groups, errors, rejected] = ids.map(section);
  const [heading, scales, summary, facts] = [html("div"), html("div"), html("div"), html("p", { class: "note" })];
  const search = searchField("Search items", "find", ["item", "versus", "page"]);
  const tools = html("div", { class: "tools" }, scales, search.element);
  const intro = html("div", { class: "intro" }, html("div", { class: "head" }, heading, tools), summary);
  const details = html("details", {}, html("summary", {}, "How this is worked out"), facts);
  const [bar, chart, chances, colours] = [periodBar(), chartSection(), chancesSection(), new Map()];
  const aside = html("div", {}, drift, changed, sways);
  const columns = html("div", { class: "columns" }, html("div", {}, board, chances.element), aside);
  const [title, items] = [source.title(name), source.itemsOf(name, redraw)];
  let view;
  const stop = source.watch(name, (latest) => {
    view = latest;
    redraw();
  });

  function draw(route) {
    const consensus = view?.consensus;
    const period = consensus && periodOf(view, { last: route.item && "All", ...route });
    // All that the parts of the screen draw from.
    const scene = consensus && { consensus, period, route, colours, items, title, scale: scaleOf(consensus, route) };
    const isTable = Boolean(route.embed || route.find);
    const item = isTable ? undefined : route.item;
    const past = scene && item ? pastOf(scene) : [];
    const back = item && link({ item: null, versus: null }, "stream", {}, "← ", named(title));
    show(heading, back, html("h1", {}, named(item ?? title)));
    tools.hidden = !scene;
    search.update();
    const options = [["Score", { scale: null }, route.scale !== "elo"], ["Elo", { scale: "elo" }, route.scale === "elo"]];
    show(scales, consensus?.model === "pairwise" && choices("Scale", options));
    const words = scene && (item ? itemSummary(scene, past, source.live) : introduction(scene, view.split, source.live));
    show(summary, words || whyNoStandings(view, source.live));

    const placed = scene ? placedAlerts(view.drift, period, item) : [];
    const marked = placed.filter((alert) => isWithin(period, alert));
    if (scene) recolour(colours, colouredItems(period, marked, item));
    bar.update(!isTable && period, route);
    // A file whose rows have no order has no past, and will get none.
    chart.update(!isTable && (source.live || period?.start < period?.end) && scene, marked, past);
    show(board, scene && !item && leaderboard(scene));
    chances.update(item ? scene : null);
    aside.hidden = isTable;
    show(drift, scene && !isTable && alerts(placed, scene));
    drawOverview(isTable || item ? null : view, scene);
    details.hidden = !scene || isTable;
    show(facts, consensus && method(consensus));
  }

  /** The parts that are about the whole stream. With no `shown` view, they are emptied. */
  function drawOverview(shown, scene) {
    show(changed, shown && scene?.period.baseline && changes(scene));
    show(sways, shown && scene && !scene.period.isPast && effects(scene));
    show(groups, shown && (scene || shown.mixture) && camps(shown, source.whyNoCamps(name)));
    errors.hidden = false; // so that it has a width
    const padding = 2 * parseFloat(getComputedStyle(errors).paddingLeft);
    show(errors, shown?.errors && predictionError(shown.errors, errors.clientWidth - padding || 0));
    show(rejected, shown && rejections(shown.rejected, source));
  }
  const elements = [intro, bar.element, chart.element, columns, groups, errors, rejected, details];
  return { title, elements, draw, stop };
}
