// What changed between the two ends of the chosen period.
import { empty, html, note } from "./dom.js";
import { itemLink } from "./route.js";
import { rankIn } from "./scores.js";
import { listsAll, movement } from "./standings.js";
import { ordinal } from "./words.js";

const MOST_MOVERS = 4;

export function changes({ consensus, period: { baseline, last, from, to, say } }) {
  const { length } = consensus.ranking;
  const top = !listsAll(consensus) && last.ranking.length === length ? ` the top ${length}` : "";
  const moves = [...new Set([...last.ranking, ...baseline.ranking])].map((item) => {
    const [then, now] = [rankIn(baseline, item), rankIn(last, item)];
    return { item, then, now, gain: then && now ? then - now : 0 };
  });
  const largest = moves.toSorted((a, b) => Math.abs(b.gain) - Math.abs(a.gain));
  const moved = ({ then, now, gain }) => [`${ordinal(then)} to ${ordinal(now)} `, movement(gain)];
  const groups = [
    group("Rose", largest.filter(({ gain }) => gain > 0), moved),
    group("Fell", largest.filter(({ gain }) => gain < 0), moved),
    group(`Entered${top}`, moves.filter(({ then }) => !then), ({ now }) => `at ${ordinal(now)}`),
    group(`Left${top}`, moves.filter(({ now }) => !now), ({ then }) => `was ${ordinal(then)}`),
  ];
  return [
    html("h2", {}, "What changed"),
    note(`From ${say(baseline.x)} to ${say(to)}.`, baseline.x > from && " Before that, the order was still settling."),
    groups.some(Boolean) ? groups : empty("The order stayed the same."),
  ];
}

function group(title, moves, words) {
  const entries = moves.slice(0, MOST_MOVERS).map((move) =>
    html("li", {}, itemLink(move.item, title), " ", html("span", {}, words(move))),
  );
  const part = moves.length > MOST_MOVERS && html("span", {}, ` ${MOST_MOVERS} of ${moves.length}`);
  return moves.length > 0 && [html("h3", {}, title, part), html("ul", { class: "movers" }, entries)];
}
