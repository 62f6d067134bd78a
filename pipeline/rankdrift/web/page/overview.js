// The list of all streams.
import { empty, html, named, show, table } from "./dom.js";
import { rejections } from "./quality.js";
import { address, pageOf, pager, searchField } from "./route.js";
import { counted, lately, number } from "./words.js";

const PAGE_SIZE = 50;

export function overviewScreen(source, redraw) {
  const search = searchField("Search streams", "search", ["page"]);
  const [list, rejected] = ["streams", "rejected"].map((id) => html("section", { id }));
  let [asked, answer, stopAsking] = [null, null, null];

  function draw(route) {
    const [text, page] = [route.search ?? "", pageOf(route)];
    search.update();
    if (asked !== `${page} ${text}`) {
      asked = `${page} ${text}`;
      stopAsking?.();
      stopAsking = source.list({ search: text, offset: (page - 1) * PAGE_SIZE, limit: PAGE_SIZE }, (latest) => {
        answer = latest;
        redraw();
      });
    }
    show(list, answer ? streamList(answer, text, page, source.live) : empty("Loading…"));
    show(rejected, answer && rejections(answer.rejected.slice(-5), source, true));
  }
  const head = html("div", { class: "intro head" }, html("h1", {}, "Streams"), search.element);
  return { title: "Streams", elements: [head, list, rejected], draw, stop: () => stopAsking?.() };
}

function streamList({ streams, total, omitted }, search, page, live) {
  if (!total && search) return empty("No stream's name holds that text.");
  if (!total) return empty("No streams yet. Each appears here once a worker has counted its first ballot.");
  const headings = [["Stream"], ["Leader"], ["Ballots", "figure"], ["Last ballot", "roomy"], ["Last drift"]];
  return [
    table(headings, streams.map((stream) => streamRow(stream, live)), "streams"),
    html(
      "p",
      { class: "more" },
      html("span", { class: "quiet" }, counted(total, "stream")),
      pager(page, Math.ceil(total / PAGE_SIZE)),
      omitted > 0 && html("span", { class: "quiet" }, `${number(omitted)} smaller ones are not in this report`),
    ),
  ];
}

function streamRow(stream, live) {
  const { name, leader, events, ts, drift_alerts: count, last_drift: drift, predicts, split } = stream;
  const tags = [stream.waiting_since && "waiting", split && "split", predicts && "predictions"].filter(Boolean);
  const href = address({ stream: name }, {});
  return html(
    "tr",
    {},
    html(
      "th",
      { scope: "row" },
      html("a", { href, "data-key": `stream:${name}` }, named(name)),
      tags.map((tag) => [" ", html("span", { class: `tag ${tag}` }, tag)]),
    ),
    html("td", {}, leader === null ? (stream.level ? "Level" : "–") : named(leader)),
    html("td", { class: "figure" }, events ? number(events) : "–"),
    html("td", { class: "quiet roomy" }, ts ? lately(ts, live) : "–"),
    html("td", { class: "quiet" }, drift ? lately(drift, live) : count ? counted(count, "alert") : "–"),
  );
}
