// Text reaches the page only as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// setText and fill leave alone what has not changed, so that a selection
// survives and a screen reader does not repeat itself.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function fill(node, children) {
  children.forEach((child, i) => {
    const old = node.children[i];
    if (!old) node.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (node.children.length > children.length) node.lastElementChild.remove();
}

export function setBadge(node, { kind, label }) {
  node.dataset.kind = kind;
  setText(node, label);
  return node;
}

// notify shows an element for as long as it has a text.
export function notify(id, text) {
  $(id).hidden = !text;
  setText($(id), text || '');
}
