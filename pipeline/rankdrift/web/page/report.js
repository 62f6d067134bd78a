// A report's own data, given as `live.js` gives the API's.
import { folded } from "./words.js";

export function reportSource({ file, streams, views, items, no_camps: noCamps, rejected, lines, omitted }) {
  const entry = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : null);

  function list({ search, offset, limit }, answer) {
    const found = streams.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
    answer({ streams: found.slice(offset, offset + limit), total: found.length, rejected, omitted });
    return () => {};
  }

  function watch(name, answer) {
    answer(views.find((view) => view.name === name) ?? null);
    return () => {};
  }

  function itemsOf(name) {
    const { rows = [], histories, csv = "" } = entry(items, name) ?? {};
    const names = rows.map(({ item }) => folded(item));
    const unpacked = ([time, score, rank]) => ({ ts: new Date(time).toISOString(), score, rank });
    return {
      page(search, offset, limit) {
        const text = folded(search);
        const found = rows.filter((_, n) => names[n].includes(text));
        return { items: found.slice(offset, offset + limit), total: found.length };
      },
      row: (item) => rows.find((row) => row.item === item) ?? null,
      history: (item) => (entry(histories, item) ?? []).map(unpacked),
      csv: URL.createObjectURL(new Blob([csv], { type: "text/csv" })),
    };
  }

  return {
    live: false,
    title: (name) => (name === "default" ? file : name),
    whyNoCamps: (name) => entry(noCamps, name),
    placeOf: ({ topic, partition, offset }) => `${lines[`${topic} ${partition} ${offset}`]} of ${file}`,
    list,
    watch,
    itemsOf,
  };
}
