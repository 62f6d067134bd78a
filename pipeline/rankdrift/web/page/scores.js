// What scores mean: their scale, the ranks that they give, and one item's chances against another.
import { decimal, ordinal } from "./words.js";

const ELO_MIDDLE = 1500;
const ELO_PER_LOGIT = 400 / Math.LN10;
// Rounding can part equal scores by about this much.
const LEVEL = 1e-9;

/** The scale that the reader has chosen. `of` converts a score, and `unit` is a lead of one. */
export function scaleOf({ model }, route) {
  if (model !== "pairwise" || route.scale !== "elo") return { name: "Score", unit: 1, of: (score) => score, say: decimal };
  const of = (score) => ELO_MIDDLE + ELO_PER_LOGIT * score;
  return { name: "Elo", unit: ELO_PER_LOGIT, of, say: (score) => of(score).toFixed(0) };
}

/** The items of a point that have this score. */
export function levelWith({ ranking, scores }, score) {
  return ranking.filter((_, n) => Math.abs(scores[n] - score) < LEVEL);
}

/** Equal scores share a rank. It is 0 if the point does not list the item. */
export function rankIn({ ranking, scores }, item) {
  const score = scores[ranking.indexOf(item)];
  return scores.findIndex((other) => other - score < LEVEL) + 1;
}

export function isLevel(point, item) {
  return levelWith(point, point.scores[point.ranking.indexOf(item)]).length > 1;
}

export function rankWords(point, item, rank = rankIn(point, item)) {
  return isLevel(point, item) ? `joint ${ordinal(rankIn(point, item))}` : ordinal(rank);
}

/** What the API's `/compare` answers, which a report cannot ask. It is null if they never met. */
export function chancesOf(a, b, { model, ranking, confidence, tie_odds: ties }) {
  if (a.group !== b.group) return null;
  // Borda points have a fixed sum, so one item's error can be the other's reversed.
  const variance = (model === "pairwise" ? Math.hypot(a.error, b.error) : a.error + b.error) ** 2;
  const lead = a.score - b.score;
  const [first, second] = [a, b].map(({ item }) => ranking.indexOf(item));
  const areNeighbours = Math.min(first, second) >= 0 && Math.abs(first - second) === 1;
  const adjacent = areNeighbours ? (first < second ? confidence[first] : 1 - confidence[second]) : null;
  const better = adjacent ?? normalShare(lead / Math.sqrt(variance) || 0);
  if (model !== "pairwise") return { better };
  const odds = Math.exp(lead / Math.sqrt(1 + (Math.PI * variance) / 8) / 2);
  const tieOdds = ties ?? 0;
  const total = odds + tieOdds + 1 / odds;
  return { win: odds / total, tie: tieOdds / total, loss: 1 / odds / total, better };
}

/** The normal distribution below `z`. This logistic curve of a cubic is within 0.0002 of it. */
function normalShare(z) {
  return 1 / (1 + Math.exp(-1.5976 * z - 0.070566 * z ** 3));
}
