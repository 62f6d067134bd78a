// Elements are built from nodes and strings, never from markup, so that names stay text.

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== null && value !== undefined && value !== false) {
      element.setAttribute(key, value);
    }
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return [children].flat(Infinity).filter((child) => child || child === 0);
}

export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A user's text, isolated so that its direction cannot reorder the words around it. */
export function named(text) {
  return html("bdi", {}, text);
}

export function empty(...words) {
  return html("p", { class: "empty" }, words);
}

export function table(headings, rows, className) {
  const cells = headings.map(([text, kind]) => html("th", { scope: "col", class: kind }, text));
  const head = html("thead", {}, html("tr", {}, cells));
  return html("table", { class: className }, head, html("tbody", {}, rows));
}

/** Replace what has changed. The focus returns to the element with the same `data-key`. */
export function show(container, ...children) {
  const fresh = html("div", {}, children).childNodes;
  const old = container.childNodes;
  container.hidden = !fresh.length;
  if (old.length === fresh.length && [...old].every((node, n) => node.isEqualNode(fresh[n]))) return;
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...fresh);
  const keyed = key ? [...container.querySelectorAll("[data-key]")] : [];
  keyed.find((element) => element.dataset.key === key)?.focus({ preventScroll: true });
}
