// All that the reader has chosen is in the address, so that any view can be shared.
import { html, named } from "./dom.js";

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

export function itemAddress(item) {
  return address({ item, find: null, versus: null, embed: null });
}

/** Leads to an item's own view. From an embedded table, that opens outside the frame. */
export function itemLink(item, place, ...before) {
  const target = currentRoute().embed && "_blank";
  return html("a", { href: itemAddress(item), class: "item", "data-key": `${place}:${item}`, target }, before, named(item));
}

export function pageOf(route) {
  return Math.max(parseInt(route.page) || 1, 1);
}

export function pager(page, pages) {
  return Math.max(page, pages) > 1 && [
    page > 1 && link({ page: Math.min(page - 1, pages) }, "previous", {}, "Previous"),
    html("span", { class: "quiet" }, `Page ${page} of ${pages}`),
    page < pages && link({ page: page + 1 }, "next", {}, "Next"),
  ];
}

/** A field that keeps its text in the address under `key`, and drops the keys that this outdates. */
export function searchField(label, key, outdated = []) {
  const dropped = Object.fromEntries(outdated.map((name) => [name, null]));
  const element = html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput: () => go({ [key]: element.value || null, ...dropped }),
  });
  function update() {
    const text = currentRoute()[key] ?? "";
    if (element.value !== text) element.value = text;
  }
  return { element, update };
}
