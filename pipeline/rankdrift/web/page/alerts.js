// Drift alerts as sentences. Their ranks are read from the chart's points, so that the two agree.
import { empty, html, named, note } from "./dom.js";
import { itemLink, link } from "./route.js";
import { rankIn } from "./scores.js";
import { listsAll } from "./standings.js";
import { counted, number, ordinal, percent } from "./words.js";

const FIRST_ALERTS = 4;
// An item that has come back by half of its move has moved again.
const KEPT_SHARE = 0.5;

/** Each with its place on the axis, and the `item` that it is about. With a `chosen` item, only those that name it. */
export function placedAlerts(drift, { place }, chosen) {
  return drift.flatMap((alert) => {
    const shifts = (alert.items ?? []).filter(({ item }) => !chosen || item === chosen);
    const [onset, raised] = [place(alert.since_ts ?? alert.ts, alert.since_events), place(alert.ts, alert.events)];
    return chosen && !shifts.length ? [] : { ...alert, shifts, item: shifts[0]?.item, onset, raised };
  });
}

export function isWithin({ from, to, start }, { raised }) {
  // An alert can precede the first point of history.
  return !(raised > to || (raised < from && from > start));
}

export function alerts(placed, scene) {
  const { consensus, period, route } = scene;
  const heading = html("h2", {}, "Drift alerts");
  const off = consensus.alerts === false && "Alerts are off for this stream, so changes of mind are not looked for.";
  const within = placed.filter((alert) => isWithin(period, alert));
  const all = route.alerts === "all";
  const shown = within.toReversed().slice(0, all ? Infinity : FIRST_ALERTS);
  const others = placed.length - within.length;
  const everything = { last: "All", since: null, until: null };
  const none = `No change of mind was detected${route.item ? " about this item" : ""}${others ? " in this period" : ""}.`;
  return [
    heading,
    shown.length
      ? [off && note(off), html("ul", { class: "alerts" }, shown.map((alert, n) => sentence(alert, shown.slice(0, n), scene)))]
      : empty(off || none),
    html(
      "p",
      { class: "more" },
      within.length > FIRST_ALERTS &&
        link({ alerts: all ? null : "all" }, "alerts", {}, all ? "Show fewer" : `Show all ${within.length}`),
      others > 0 && link(everything, "others", {}, `${counted(others, "alert")} at other times`),
    ),
  ];
}

function sentence(alert, later, scene) {
  const [main, ...rest] = alert.shifts.slice(0, 3).map((shift) => moveOf(alert, shift, later, scene));
  const when = (x, events) => (Number.isNaN(x) ? `ballot ${number(events)}` : scene.period.say(x));
  const onset = `, starting about ${when(alert.onset, alert.since_events)}.`;
  const more = alert.shifts.length > 3 && `${alert.shifts.length - 3} more moved. `;
  return html(
    "li",
    {},
    html("p", {}, main?.move ?? swapOf(alert.pairs[0]), onset, main?.outcome),
    note(rest.map(({ move, outcome }) => [move, ".", outcome, " "]), more, `Detected ${when(alert.raised, alert.events)}.`),
  );
}

/** The move ends where the item stands at the period's end. If it has moved again since, the `outcome` says that apart. */
function moveOf(alert, { item, before, after }, later, { consensus, period, items }) {
  const { all, last, isPast, on } = period;
  const rose = after >= before;
  const opening = all.findLast(({ x, events }) => x <= alert.onset || (events <= alert.since_events && x <= alert.raised));
  const then = opening ? rankIn(opening, item) : alert.before.indexOf(item) + 1;
  // An item below the leaders costs a request, so only the latest alerts ask.
  const row = !isPast && !rankIn(last, item) && later.length < FIRST_ALERTS && items.row(item);
  const now = rankIn(last, item) || row?.rank;
  const since = all.filter(({ x }) => alert.raised <= x && x <= last.x).map((point) => rankIn(point, item));
  const gain = (rank) => (rose ? then - rank : rank - then);
  const [furthest] = [now, ...since].filter(Boolean).sort((a, b) => gain(b) - gain(a));
  const isLatest = !later.some(({ shifts }) => shifts.some((shift) => shift.item === item));
  const subject = itemLink(item, `alert ${alert.offset}`);
  if (then && now && isLatest && gain(now) > Math.max(KEPT_SHARE * gain(furthest), 0)) {
    return { move: [subject, ` ${rose ? "rose" : "fell"} from ${ordinal(then)} to ${ordinal(now)}`] };
  }
  const absence = !isPast && listsAll(consensus) ? "unranked" : "not among the leaders";
  const standing = now ? ordinal(now) : (row?.status ?? absence);
  const end = isPast ? `was ${standing} ${on(last.x)}` : `is now ${standing}`;
  const reach = furthest !== now && gain(furthest) > 0 ? ` reached ${ordinal(furthest)},` : "";
  const outcome = then ? ` It was ${ordinal(then)} then,${reach} and ${end}.` : ` It ${end}.`;
  return { move: [subject, ` ${rose ? "gained" : "lost"} ground`], outcome };
}

function swapOf(pair) {
  if (!pair) return "The order changed";
  const shares = ` went from ${percent(pair.before)} to ${percent(pair.after)}`;
  return ["The share who prefer ", named(pair.first), " to ", named(pair.second), shares];
}
