// How well predictions do, and which records could not be used.
import { empty, html, named, note, svg } from "./dom.js";
import { LEAST_WIDTH, gridLine, linear, pathOf, roundTicks } from "./plot.js";
import { address } from "./route.js";
import { counted, percent } from "./words.js";

export function predictionError({ predictions, error, constant_error: constant }, room) {
  const heading = html("h2", {}, "Predictions");
  if (!error.length) return [heading, empty("No prediction has been checked against a label yet.")];
  const width = Math.max(room, LEAST_WIDTH);
  const box = { left: 42, right: width - 4, top: 8, bottom: 150 };
  const high = 1.1 * Math.max(...error, ...constant, 0.05);
  const [x, y] = [linear(0, error.length - 1, box.left, box.right), linear(0, high, box.bottom, box.top)];
  const line = (values, kind) =>
    svg("path", { class: `line ${kind}`, d: pathOf(values.map((value, n) => [x(n), y(value)])) });
  const key = (kind, text) => html("span", {}, html("i", { class: `dot ${kind}` }), text);
  return [
    heading,
    html(
      "p",
      {},
      ["Lately, predictions put ", html("strong", {}, percent(error.at(-1))), " of pairs in the wrong order. "],
      ["One ranking for everyone would get ", html("strong", {}, percent(constant.at(-1))), " wrong."],
    ),
    svg(
      "svg",
      { width, height: box.bottom + 8, "aria-hidden": "true" },
      roundTicks(0, high, 5, 0.01).map((share) => gridLine(y(share), box.left, box.right, percent(share))),
      line(constant, "c1"),
      line(error, "c0"),
    ),
    html(
      "div",
      { class: "legend" },
      key("c0", "Predictions"),
      key("c1", "One ranking for everyone"),
      html("span", { class: "quiet" }, `over about ${counted(predictions, "checked prediction")}`),
    ),
  ];
}

export function rejections(rejected, { live, placeOf }, withStreams = false) {
  const origin = ({ stream, source }) =>
    stream ? [html("a", { href: address({ stream }, {}) }, named(stream)), ": "] : source && [named(source), ": "];
  const entries = rejected.toReversed().map((entry) =>
    html(
      "li",
      {},
      html("p", {}, withStreams && origin(entry), entry.detail),
      note(html("code", {}, entry.reason), ` at ${placeOf(entry)}`),
    ),
  );
  const advice = [" To see them whole, run ", html("code", {}, "rankdrift tail rejected --original"), "."];
  return entries.length > 0 && [
    html("h2", {}, "Recently rejected"),
    note("These records were not counted.", live && advice),
    html("ul", { class: "rejections" }, entries),
  ];
}
