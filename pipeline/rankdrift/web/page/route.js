// All that the reader has chosen is in the address, so that any view can be shared.
import { html } from "./dom.js";

export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** A change to null drops that key. */
export function address(changes, base = currentRoute()) {
  const entries = Object.entries({ ...base, ...changes }).filter(([, value]) => value !== null);
  return `#${new URLSearchParams(entries)}`;
}

export function go(changes) {
  location.replace(address(changes));
}

export function link(changes, key, attributes, ...children) {
  return html("a", { href: address(changes), "data-key": key, ...attributes }, children);
}

export function choices(label, options) {
  const links = options.map(([text, changes, chosen]) =>
    link(changes, `${label}:${text}`, { "aria-current": chosen && "true" }, text),
  );
  return html("nav", { class: "choices", "aria-label": label }, links);
}

/** Picks an item out in the chart, or lets it go. */
export function itemLink(item, place, ...children) {
  const chosen = currentRoute().item === item;
  const attributes = { class: "item", "aria-current": chosen && "true" };
  return link({ item: chosen ? null : item }, `${place}:${item}`, attributes, children);
}
