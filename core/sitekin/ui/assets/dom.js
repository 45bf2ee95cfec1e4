// Builds an element. Strings become text nodes, so nothing that a user named is ever markup.
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

// Adds a script or a style sheet to the page, and resolves when it has loaded.
export function load(tag, attributes) {
  return new Promise((onload, onerror) => document.head.append(el(tag, { ...attributes, onload, onerror })));
}
