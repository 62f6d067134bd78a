// Drift alerts as sentences.
import { empty, html, named } from "./dom.js";
import { link } from "./route.js";
import { counted, decimal, ordinal, percent } from "./words.js";

const FIRST_ALERTS = 4;

export function alerts(drift, period, route) {
  const within = drift.filter((alert) => {
    const raised = period.place(alert.ts, alert.events);
    return !(raised < period.from || raised > period.to) || period.start === period.end;
  });
  const all = route.alerts === "all";
  const shown = within.toReversed().slice(0, all ? Infinity : FIRST_ALERTS);
  const others = drift.length - within.length;
  const everything = { last: "All", since: null, until: null };
  return [
    html("h2", {}, "Drift alerts"),
    shown.length
      ? html("ul", { class: "alerts" }, shown.map((alert) => sentence(alert, period)))
      : empty(`No change of mind was detected${others ? " in this period" : ""}.`),
    html(
      "p",
      { class: "more" },
      within.length > FIRST_ALERTS &&
        link({ alerts: all ? null : "all" }, "alerts", {}, all ? "Show fewer" : `Show all ${within.length}`),
      others > 0 && link(everything, "others", {}, `${counted(others, "alert")} at other times`),
    ),
  ];
}

function sentence(alert, { place, say, dated }) {
  const [main, ...rest] = alert.items ?? [];
  const when = (ts, events) => (dated && !ts ? `ballot ${events}` : say(place(ts, events)));
  const onset = `, starting about ${when(alert.since_ts, alert.since_events)}.`;
  const also = rest.slice(0, 2).map((shift) => [moveOf(alert, shift), ". "]);
  const more = rest.length > 2 && `${rest.length - 2} more moved. `;
  return html(
    "li",
    {},
    html("p", {}, main ? moveOf(alert, main) : swapOf(alert.pairs[0]), onset),
    html("p", { class: "note" }, also, more, `Detected ${when(alert.ts, alert.events)}.`),
  );
}

/** By its ranks where those show the move, and otherwise by its scores. */
function moveOf(alert, { item, before, after }) {
  const rose = after >= before;
  const [then, now] = [alert.before.indexOf(item) + 1, alert.after.indexOf(item) + 1];
  if (then && now && (rose ? now < then : now > then)) {
    return [named(item), ` ${rose ? "rose" : "fell"} from ${ordinal(then)} to ${ordinal(now)}`];
  }
  const scores = `from a score of ${decimal(before)} to ${decimal(after)}`;
  return [named(item), ` ${rose ? "gained" : "lost"} ground, ${scores}`];
}

function swapOf(pair) {
  if (!pair) return "The order changed";
  const shares = ` went from ${percent(pair.before)} to ${percent(pair.after)}`;
  return ["The share who prefer ", named(pair.first), " to ", named(pair.second), shares];
}
