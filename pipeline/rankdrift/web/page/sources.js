// Where the screens get their data: from a report's own, or live from the API.
//
// `list` and `watch` call back with each new answer, and return a function that stops them.
// An unknown stream's view is null.
import { pointOf } from "./period.js";
import { SECOND } from "./words.js";

const RETRY_MS = 2 * SECOND;
const SILENCE_MS = 8 * SECOND;
const MOST_POINTS = 800;
const NAMING_CHANGES = ["rename", "hide", "unhide"];
const EVENT_TYPES = ["consensus", "history", "drift", "mixture", "expired", "rejected", "corrected", "status"];

export function reportSource({ file, streams, views, remarks, rejected, omitted }) {
  return {
    live: false,
    title: (name) => (name === "default" ? file : name),
    remarks: (name) => (Object.hasOwn(remarks, name) ? [remarks[name]] : []),
    list({ search, offset, limit }, answer) {
      const found = streams.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
      answer({ streams: found.slice(offset, offset + limit), total: found.length, rejected, omitted });
      return () => {};
    },
    watch(name, answer) {
      answer(views.find((view) => view.name === name) ?? null);
      return () => {};
    },
  };
}

export function liveSource(badge) {
  /** Undefined if it failed, and null if there is no such stream. */
  async function get(path, query) {
    try {
      const signal = AbortSignal.timeout(SILENCE_MS);
      const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`, { signal });
      if (response.status === 503) return void badge.heard({ state: "catching_up" });
      if (!response.ok && response.status !== 404) return void badge.lost();
      return response.ok ? await response.json() : null;
    } catch {
      badge.lost();
    }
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
      const [loaded, status] = await Promise.all([get("view", { stream: name }), get("status", { stream: name })]);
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
  return { live: true, title: (name) => name, remarks: () => [], list, watch };
}

/** False if the view must be loaded again. */
function applied(view, message) {
  const isNew = (known) =>
    !known.some((entry) => ["topic", "partition", "offset"].every((key) => entry[key] === message[key]));
  const [old, last] = [view.consensus, view.history.at(-1)];
  switch (message.type) {
    case "consensus":
      if (old?.epoch !== message.epoch || old.partition !== message.partition) return false;
      if (message.offset > old.offset) view.consensus = message;
      return true;
    case "history":
      if (view.history.some(({ ts, events }) => ts === message.ts && events === message.events)) return true;
      if (last && Date.parse(message.ts) <= Date.parse(last.ts)) return false;
      view.history.push(pointOf(message));
      return view.history.length <= MOST_POINTS;
    case "drift":
      if (isNew(view.drift)) view.drift = [...view.drift.slice(-MOST_POINTS), message];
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
