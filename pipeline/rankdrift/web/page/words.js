// Numbers and times in words. Times are UTC, so that a shared link reads the same everywhere.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const YEAR = 365 * DAY;

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const decimal = (value) => value.toFixed(2).replace(/^-(?=0\.00$)/, "").replace("-", "−");

/** A chance is never rounded to a certainty. */
export const chance = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : percent(share));

export function ordinal(rank) {
  const ending = { one: "st", two: "nd", few: "rd", other: "th" };
  return number(rank) + ending[new Intl.PluralRules("en", { type: "ordinal" }).select(rank)];
}

/** A name without its case and accents, as the API searches it. */
export function folded(text) {
  const plain = { ø: "o", ł: "l", đ: "d", ı: "i", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };
  return text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/./g, (letter) => plain[letter] ?? letter);
}

/** Labels of at most `room` letters. Each keeps the part in which it first differs from the most similar name. */
export function shortened(names, room) {
  const spelled = names.map((name) => [...name]);
  return spelled.map((letters) => {
    if (letters.length <= room) return letters.join("");
    const shared = Math.max(...spelled.map((other) => letters.findIndex((letter, n) => letter !== other[n])));
    const half = Math.floor(room / 2) - 1;
    if (shared < room - 4) return `${letters.slice(0, room - 1).join("")}…`;
    const from = Math.min(shared - 3, letters.length - half);
    const rest = from + half < letters.length ? "…" : "";
    return `${letters.slice(0, half).join("")}…${letters.slice(from, from + half).join("")}${rest}`;
  });
}

export function formatTime(time, parts) {
  return new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
}

/** As precisely as a past of this `span` needs. A period's last instant reads as its day, or as its end. */
export function moment(instant, span = YEAR) {
  const time = span > 4 * DAY ? instant : instant + 1;
  const thisYear = new Date(time).getUTCFullYear() === new Date().getUTCFullYear();
  const year = thisYear && span < YEAR ? undefined : "numeric";
  const day = formatTime(time, { day: "numeric", month: "long", year });
  if (span > 4 * DAY) return day;
  const clock = formatTime(time, { timeStyle: span > 2 * HOUR ? "short" : "medium" });
  return Math.abs(Date.now() - time) < 6 * HOUR ? `${clock} UTC` : `${day}, ${clock} UTC`;
}

export function duration(length) {
  const units = [[DAY, "day"], [HOUR, "hour"], [MINUTE, "minute"]];
  const [size, unit] = units.find(([unitLength]) => length >= unitLength) ?? [SECOND, "second"];
  return counted(Math.floor(length / size), unit);
}

/** A report is read later, so only a live page says "ago". */
export function lately(timestamp, live) {
  const time = Date.parse(timestamp);
  const age = Date.now() - time;
  if (!live || age < -MINUTE || age > 7 * DAY) return moment(time);
  return age < MINUTE ? "just now" : `${duration(age)} ago`;
}
