// A stream's past along one axis, time or else ballots, and the part that the reader has chosen.
import { html, show, warning } from "./dom.js";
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

// With this many ballots for each item, a stream's first order is steady enough to measure moves
// from. In a short stream, a fifth of the ballots must do.
const STEADY_BALLOTS = 50;
const STEADY_SHARE = 0.2;

export function pointOf({ ts, events, ranking, scores }) {
  return { ts, events, ranking, scores: ranking.map((item) => scores[item]) };
}

/**
 * `points` are those to draw. `last` is the standing at the period's end, which `isPast` unless it
 * is the present one. `baseline` is the standing that moves are measured from, if there is one.
 */
export function periodOf(view, route) {
  const { dated, place, closing, all } = axisOf(view);
  const [start, end] = [all[0].x, all.at(-1).x];
  const spans = spansOf(dated, end - start, all.length);
  const say = (x) => (dated ? moment(x, end - start) : `ballot ${number(Math.round(x))}`);
  const on = (x) => `${/^\d+ /.test(say(x)) ? "on" : "at"} ${say(x)}`;

  const bound = (text, dayEnd) => {
    const value = dated ? Date.parse(text) + dayEnd : parseInt(text);
    return Number.isNaN(value) ? null : value;
  };
  const [since, until] = [bound(route.since, 0), bound(route.until, DAY - 1)];
  const isCustom = since !== null || until !== null;
  const usual = spans.findLast(([, size]) => !dated || size <= YEAR);
  const [span, size] = isCustom ? [] : (spans.find(([text]) => text === route.last) ?? (route.last ? null : usual) ?? ["All"]);
  const isReversed = since !== null && until !== null && since > until;
  const clamped = (x) => Math.min(Math.max(x, start), end);
  const [from, to] = [clamped(isReversed ? start : (since ?? (size ? end - size : start))), clamped(until ?? end)];

  const at = (x) => all.findLast((point) => point.x <= x) ?? all[0];
  // A chosen first day counts whole, even if its ballots are dated at midnight.
  const [first, last] = [at(dated && isCustom ? from - 1 : from), at(to)];
  const inside = all.slice(all.indexOf(first) + 1, all.indexOf(last) + 1);
  const isSteady = ({ events, ranking }) =>
    ranking.length > 0 && events >= Math.min(STEADY_BALLOTS * ranking.length, STEADY_SHARE * last.events);
  const points = [{ ...first, x: from }, ...inside];
  const problem = isReversed
    ? "The period's start is after its end, so it is shown from the beginning."
    : until !== null && until < start && `History begins only ${on(start)}, which is what is shown.`;
  const [baseline, isPast] = [points.slice(0, -1).find((point) => from > start || isSteady(point)), last !== all.at(-1)];
  return { dated, place, closing, say, on, all, start, end, spans, span, from, to, points, baseline, last, isPast, problem };
}

/** Each item that led in the period, with its share of the points. The longest comes first. */
export function reigns({ points }) {
  const shares = new Map();
  for (const { ranking } of points.filter((point) => point.ranking.length)) {
    shares.set(ranking[0], (shares.get(ranking[0]) ?? 0) + 1 / points.length);
  }
  return [...shares].sort((a, b) => b[1] - a[1]);
}

/** All the points, each with its `x`, which never falls. */
function axisOf({ consensus, history }) {
  const now = pointOf(consensus);
  // A correction can leave fewer ballots than the past had, or none and so no time.
  const past = history.filter((point) => point.ts || point.events < now.events);
  const dated = past.every((point) => point.ts) && Boolean(now.ts ?? past.length);
  const place = (ts, events) => (dated ? Date.parse(ts) : events);
  // A point's time is the first after its period, so one at midnight belongs to the day before.
  const closing = (ts, events) => place(ts, events) - Number(dated);
  let end = -Infinity;
  const placed = (point, x) => ({ ...point, x: (end = Math.max(end, x)) });
  const all = past.map((point) => placed(point, closing(point.ts, point.events)));
  return { dated, place, closing, all: [...all, placed(now, dated && !now.ts ? end : place(now.ts, now.events))] };
}

/** The last few that are well short of the whole, and hold some points. */
function spansOf(dated, whole, count) {
  const sizes = [100, 1000, 10_000, 100_000, 1_000_000];
  const spans = dated ? SPANS : sizes.map((size) => [`${number(size)} ballots`, size]);
  return spans.filter(([, size]) => 1.5 * size <= whole && size * count >= 2 * whole).slice(-4);
}

/** Its fields are made once, so that an update cannot interrupt typing. */
export function periodBar() {
  const [presets, problem] = [html("div"), html("div", { class: "problem" })];
  const [since, until] = ["since", "until"].map((name) => html("input", { name, onchange: choose }));
  const labels = [html("label", {}, "From ", since), html("label", {}, "to ", until)];
  const fields = html("div", { class: "fields" }, labels);
  const element = html("div", { class: "period" }, presets, fields, problem);

  // The start is always written, as a preset's would be lost. An end that was not chosen stays the present.
  function choose({ target }) {
    if (target.validity.valid) go({ since: since.value || null, [target.name]: target.value || null, last: null, page: null });
  }

  function update(period, route) {
    element.hidden = !period || period.start === period.end;
    if (element.hidden) return;
    const option = (text) => [text, { last: text, since: null, until: null }, period.span === text];
    const options = [...period.spans.map(([text]) => option(text)), option("All")];
    show(presets, (options.length > 1 || !period.span) && choices("Period", options));
    show(problem, period.problem && warning(period.problem));
    fields.hidden = period.dated && period.end - period.start < DAY;
    const text = (x) => (period.dated ? new Date(x).toISOString().slice(0, 10) : x);
    // The least date keeps a year that is half typed from counting.
    const kind = period.dated ? { type: "date", min: "1000-01-01" } : { type: "number", min: 0 };
    for (const [input, x] of [[since, period.from], [until, period.to]]) {
      if (input !== document.activeElement) Object.assign(input, kind, { value: route[input.name] ?? text(x) });
    }
  }
  return { element, update };
}
