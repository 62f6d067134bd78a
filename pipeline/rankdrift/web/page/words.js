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

export function ordinal(rank) {
  const ending = { one: "st", two: "nd", few: "rd", other: "th" };
  return rank + ending[new Intl.PluralRules("en", { type: "ordinal" }).select(rank)];
}

export function formatTime(time, parts) {
  return new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
}

/** As precisely as a past of this `span` needs. */
export function moment(time, span = YEAR) {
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
