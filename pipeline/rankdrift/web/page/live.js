// The API's data, as the screens ask for it.
//
// `list` and `watch` call back with each new answer, and return a function that stops them.
// An unknown stream's view is null.
import { pointOf } from "./period.js";
import { SECOND, number } from "./words.js";

const RETRY_MS = 2 * SECOND;
const SILENCE_MS = 8 * SECOND;
const STANDINGS_MS = 15 * SECOND; // The server may wait 10 s for a stream's first standings.
const MOST_ADDED_POINTS = 300;
const MOST_ALERTS = 800;
const MOST_ANSWERS = 50;
// A consensus stays on the chart if it is this share of the whole past after the last point.
const LEAST_STEP = 0.02;
const NO_CAMPS =
  "None have been fitted. That needs “rankdrift refit” to be running, and ballots that put one item above another. " +
  "Its log says what stops a fit.";
const NAMING_CHANGES = ["rename", "hide", "unhide"];
const EVENT_TYPES = ["consensus", "history", "drift", "mixture", "expired", "rejected", "corrected", "status"];

/** Null if there is no such stream or item. A refusal is thrown, with its status as the `cause`. */
async function request(path, query, patience) {
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(patience) });
  if (!response.ok && response.status !== 404) throw new Error(response.statusText, { cause: response.status });
  return response.ok ? response.json() : null;
}

export function liveSource(badge) {
  /** Undefined if it failed, which the badge then says. */
  async function get(path, query) {
    try {
      return await request(path, query, SILENCE_MS);
    } catch ({ cause }) {
      if (cause === 503) badge.heard({ state: "catching_up" });
      else badge.lost();
    }
  }

  /** A stream whose records were all rejected has no results, and yet it has a view. */
  async function viewOf(stream) {
    const view = await get("view", { stream });
    if (view !== null) return view && { ...view, loadedPoints: view.history.length };
    const rejected = await get("rejected", { stream });
    return rejected && (rejected.length ? { history: [], drift: [], rejected, loadedPoints: 0 } : null);
  }

  function list(query, answer) {
    let [timer, stopped] = [0, false];
    (async function ask() {
      const [page, rejected, status] = await Promise.all([get("streams", query), get("rejected", {}), get("status", {})]);
      if (stopped) return;
      if (page && rejected && status) {
        badge.heard(status);
        answer({ ...page, rejected });
      }
      timer = setTimeout(ask, RETRY_MS);
    })();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }

  function watch(name, answer) {
    let [events, timer, view, waiting, turn] = [null, 0, undefined, null, 0];

    function stop() {
      turn += 1;
      clearTimeout(timer);
      events?.close();
    }

    function reconnectIn(delay) {
      clearTimeout(timer);
      timer = setTimeout(connect, delay);
    }

    // Events that come meanwhile wait, so that none falls between the view and them.
    async function load() {
      const thisTurn = (turn += 1);
      waiting = [];
      const [loaded, status] = await Promise.all([viewOf(name), get("status", { stream: name })]);
      if (thisTurn !== turn) return;
      if (loaded === undefined || !status) return reconnectIn(RETRY_MS);
      badge.heard(status);
      const early = waiting;
      [view, waiting] = [loaded, null];
      answer(view);
      early.forEach(receive);
    }

    function receive(message) {
      if (waiting) return waiting.push(message);
      if (message.type === "status") badge.heard(message);
      if (!view && message.type === "status" && !message.errors) return;
      if (view && applied(view, message)) answer(view);
      else load();
    }

    function connect() {
      stop();
      // A browser allows few connections to one server, so a hidden tab gives its own up.
      if (document.hidden && view !== undefined) return reconnectIn(RETRY_MS / 4);
      const query = [["stream", name], ...EVENT_TYPES.map((type) => ["type", type])];
      events = new EventSource(`api/v1/events?${new URLSearchParams(query)}`);
      reconnectIn(SILENCE_MS);
      events.onopen = load;
      events.onerror = () => {
        events.close();
        reconnectIn(RETRY_MS);
        load();
      };
      for (const type of EVENT_TYPES) {
        events.addEventListener(type, ({ data }) => {
          if (!waiting) reconnectIn(document.hidden ? 0 : SILENCE_MS);
          receive(JSON.parse(data));
        });
      }
    }
    connect();
    return stop;
  }

  return {
    live: true,
    title: (name) => name,
    whyNoCamps: () => NO_CAMPS,
    placeOf: ({ topic, partition, offset }) => `offset ${number(offset)} of ${topic}[${partition}]`,
    list,
    watch,
    itemsOf,
  };
}

/** Each question returns its last answer, or undefined before the first, and is asked again if that is old. */
function itemsOf(stream, redraw) {
  const answers = new Map();

  function ask(path, query) {
    const key = JSON.stringify([path, query]);
    const known = answers.get(key) ?? { askedAt: -Infinity };
    answers.delete(key);
    answers.set(key, known);
    if (answers.size > MOST_ANSWERS) answers.delete(answers.keys().next().value);
    if (performance.now() - known.askedAt > RETRY_MS / 2) {
      known.askedAt = Infinity;
      // With a dash in the path the name comes from the query, as browsers would fold one like "..".
      request(`streams/-/${path}`, { stream, ...query }, STANDINGS_MS).catch(() => known.value).then((value) => {
        known.askedAt = performance.now();
        if (JSON.stringify(value) === JSON.stringify(known.value)) return;
        known.value = value;
        redraw();
      });
    }
    return known.value;
  }
  return {
    page: (search, offset, limit) => ask("items", { search, offset, limit }),
    row: (item) => ask("items/-", { item }),
    history: (item) => ask("items/-/history", { item }) ?? [],
    csv: `api/v1/streams/-/items?${new URLSearchParams({ stream, format: "csv" })}`,
  };
}

/** A young stream's history has few points, so the page adds those that it sees. */
function isWorthDrawing(old, next, history) {
  const [time, first, last] = [old, history[0] ?? old, history.at(-1) ?? old].map(({ ts }) => Date.parse(ts));
  return time < Date.parse(next.ts) && (!history.length || time - last > LEAST_STEP * (time - first));
}

/** Like a point of history, it is dated just after its last ballot. */
function asPoint(consensus) {
  return pointOf({ ...consensus, ts: new Date(Date.parse(consensus.ts) + 1).toISOString() });
}

/** False if the view must be loaded again. */
function applied(view, message) {
  const isNew = (known) =>
    !known.some((entry) => ["topic", "partition", "offset"].every((key) => entry[key] === message[key]));
  const [old, last] = [view.consensus, view.history.at(-1)];
  switch (message.type) {
    case "consensus":
      if (old?.epoch !== message.epoch || old.partition !== message.partition) return false;
      if (message.offset <= old.offset) return true;
      if (isWorthDrawing(old, message, view.history)) view.history.push(asPoint(old));
      view.consensus = message;
      return true;
    case "history":
      if (view.history.some(({ ts, events }) => ts === message.ts && events === message.events)) return true;
      if (last && Date.parse(message.ts) <= Date.parse(last.ts)) return false;
      view.history.push(pointOf(message));
      return view.history.length <= view.loadedPoints + MOST_ADDED_POINTS;
    case "drift":
      if (isNew(view.drift)) view.drift = [...view.drift.slice(-MOST_ALERTS), message];
      return true;
    case "rejected":
      if (isNew(view.rejected)) view.rejected = [...view.rejected.slice(-19), message];
      return true;
    case "corrected":
      return !NAMING_CHANGES.includes(message.change);
    case "mixture":
      view.mixture = message;
      return true;
    case "status":
      Object.assign(view, { errors: message.errors, split: message.split });
      return true;
    default:
      return false;
  }
}
