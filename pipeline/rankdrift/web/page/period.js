// A stream's past along one axis, time or else ballots, and the part that the reader has chosen.
import { html, show } from "./dom.js";
import { choices, go } from "./route.js";
import { DAY, HOUR, MINUTE, YEAR, moment, number } from "./words.js";

const SPANS = [
  ["Minute", MINUTE],
  ["10 minutes", 10 * MINUTE],
  ["Hour", HOUR],
  ["Day", DAY],
  ["Week", 7 * DAY],
  ["Month", 30 * DAY],
  ["3 months", 91 * DAY],
  ["Year", YEAR],
  ["5 years", 5 * YEAR],
];

export function pointOf({ ts, events, ranking, scores }) {
  return { ts, events, ranking, scores: ranking.map((item) => scores[item]) };
}

export function periodOf(view, route) {
  const now = pointOf(view.consensus);
  // A correction can leave fewer ballots than the past had, or none and so no time.
  const past = view.history.filter((point) => point.ts || point.events < now.events);
  now.ts ??= past.at(-1)?.ts;
  const all = [...past, now];
  const dated = all.every((point) => point.ts);
  const place = (ts, events) => (dated ? Date.parse(ts) : events);
  let end = -Infinity;
  const points = all.map((point) => ({
    ...point,
    x: (end = Math.max(end, place(point.ts, point.events))),
  }));
  const start = points[0].x;
  const spans = spansOf(dated, end - start, points.length);

  const bound = (text, dayEnd) => {
    const value = dated ? Date.parse(text) + dayEnd : parseInt(text);
    return Number.isNaN(value) ? null : Math.min(Math.max(value, start), end);
  };
  const [since, until] = [bound(route.since, 0), bound(route.until, DAY - 1)];
  const isCustom = since !== null || until !== null;
  const usual = spans.findLast(([, size]) => !dated || size <= YEAR);
  const [span, size] = isCustom ? [] : (spans.find(([text]) => text === route.last) ?? (route.last ? null : usual) ?? ["All"]);
  const [from, to] = [since ?? (size ? end - size : start), until ?? end].sort((a, b) => a - b);

  const at = (x) => points.findLast((point) => point.x <= x);
  return {
    dated,
    start,
    end,
    from,
    to,
    span,
    spans,
    place,
    first: at(from),
    last: at(to),
    points: [{ ...at(from), x: from }, ...points.filter(({ x }) => from < x && x <= to)],
    say: (x) => (dated ? moment(x, end - start) : `ballot ${number(Math.round(x))}`),
  };
}

/** The last few that are well short of the whole, and hold some points. */
function spansOf(dated, whole, count) {
  const sizes = [100, 1000, 10_000, 100_000, 1_000_000];
  const spans = dated ? SPANS : sizes.map((size) => [`${number(size)} ballots`, size]);
  return spans.filter(([, size]) => 1.5 * size <= whole && size * count >= 2 * whole).slice(-4);
}

/** Its fields are made once, so that an update cannot interrupt typing. */
export function periodBar() {
  const presets = html("div");
  const field = (key) =>
    html("input", {
      name: key,
      onchange: (event) => event.target.validity.valid && go({ [key]: event.target.value || null, last: null }),
    });
  const [since, until] = [field("since"), field("until")];
  const labels = [html("label", {}, "From ", since), html("label", {}, "to ", until)];
  const fields = html("div", { class: "fields" }, labels);
  const element = html("div", { class: "period" }, presets, fields);

  function update(period) {
    element.hidden = !period || period.start === period.end;
    if (element.hidden) return;
    const option = (text) => [text, { last: text, since: null, until: null }, period.span === text];
    const options = [...period.spans.map(([text]) => option(text)), option("All")];
    show(presets, (options.length > 1 || !period.span) && choices("Period", options));
    fields.hidden = period.dated && period.end - period.start < DAY;
    const text = (x) => (period.dated ? new Date(x).toISOString().slice(0, 10) : x);
    for (const [input, x] of [[since, period.from], [until, period.to]]) {
      if (input === document.activeElement) continue;
      const type = period.dated ? "date" : "number";
      Object.assign(input, { type, min: text(period.start), value: text(x) });
    }
  }
  return { element, update };
}
