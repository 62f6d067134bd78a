// The badge that says whether the results are up to date.
import { MINUTE, SECOND, duration, moment } from "./words.js";

// The server is heard every 2 s, so this is three missed answers.
const UNHEARD_MS = 7 * SECOND;
const CAUSES = { behind: "The worker is behind.", no_worker: "No worker is responding." };

/** `heard` takes each status from the server. Unless they keep coming, the badge says so. */
export function statusBadge(element) {
  let [timer, heardAt] = [0, null];

  function say(kind, words) {
    element.className = kind;
    if (element.textContent !== words) element.textContent = words;
  }

  function lost() {
    // A hidden tab gives its connection up on purpose.
    if (document.hidden) say("", "Connecting…");
    else say("lost", `Disconnected${heardAt ? ` ${sinceWords(heardAt)}` : ""}. Trying again…`);
  }

  function heard(status) {
    clearTimeout(timer);
    [timer, heardAt] = [setTimeout(lost, UNHEARD_MS), Date.now()];
    say(status.state === "live" ? "live" : "stale", statusWords(status));
  }
  return { say, heard, lost };
}

function statusWords({ state, as_of: asOf, waiting_since: waiting }) {
  if (state === "live") return "Live";
  if (state === "catching_up") return "The server is catching up…";
  if (state === "kafka_away") return `Kafka does not answer. Votes may have been waiting ${sinceWords(Date.parse(asOf))}.`;
  if (!waiting) return `${CAUSES[state]} New votes will wait.`;
  return `Votes have been waiting ${sinceWords(Date.parse(waiting))}. ${CAUSES[state]}`;
}

function sinceWords(time) {
  const length = Date.now() - time;
  return `since ${moment(time, 0)}${length < MINUTE ? "" : ` (${duration(length)})`}`;
}
