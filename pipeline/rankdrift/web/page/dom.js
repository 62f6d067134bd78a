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
  // A long name may wrap after its separators, and not in the middle of a word.
  const parts = text.length > 16 ? text.split(/(?<=[_/.:@])/) : [text];
  return html("bdi", {}, parts.map((part, n) => [n > 0 && html("wbr"), part]));
}

export function note(...words) {
  return html("p", { class: "note" }, words);
}

export function warning(...words) {
  return html("p", { class: "warning" }, words);
}

export function empty(...words) {
  return html("p", { class: "empty" }, words);
}

export function table(headings, rows, className) {
  const cells = headings.filter(Boolean).map(([text, kind]) => html("th", { scope: "col", class: kind }, text));
  const head = html("thead", {}, html("tr", {}, cells));
  return html("table", { class: className }, head, html("tbody", {}, rows));
}

/**
 * Change only what differs, so that a selection survives. If selected text itself would change,
 * the container is held as it is. The focus returns to the element with the same `data-key`.
 */
export function show(container, ...children) {
  const fresh = html("div", {}, children);
  const selection = getSelection();
  const range = selection?.type === "Range" && selection.getRangeAt(0);
  const needed = [...edits(container, fresh)];
  const isHeld = range && needed.some(({ loses }) => loses && range.intersectsNode(loses));
  if (container.toggleAttribute("data-held", isHeld)) return;
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.hidden = !fresh.hasChildNodes();
  for (const { apply } of needed) apply();
  const keyed = key ? [...container.querySelectorAll("[data-key]")] : [];
  keyed.find((element) => element.dataset.key === key)?.focus({ preventScroll: true });
}

/** The steps that give `old` the children of `fresh`, each with any node whose text it `loses`. */
function* edits(old, fresh) {
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  for (const node of had.slice(wanted.length)) yield { loses: node, apply: () => node.remove() };
  for (const [n, model] of wanted.entries()) {
    const node = had[n];
    if (!node) yield { apply: () => old.append(model) };
    else if (node.isEqualNode(model)) continue;
    else if (node instanceof Text || node.nodeName !== model.nodeName) {
      yield { loses: node, apply: () => node.replaceWith(model) };
    } else {
      yield { apply: () => copyAttributes(model, node) };
      yield* edits(node, model);
    }
  }
}

function copyAttributes(source, target) {
  for (const name of target.getAttributeNames()) if (!source.hasAttribute(name)) target.removeAttribute(name);
  for (const { name, value } of source.attributes) {
    // The page's security policy allows styles only through this property.
    if (name === "style") target.style.cssText = value;
    else if (target.getAttribute(name) !== value) target.setAttribute(name, value);
  }
}
