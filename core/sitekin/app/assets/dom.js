// Builds an element. Strings become text nodes, so nothing that a user named is ever markup.
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    // As a property, a handler that happens to return false would cancel the event.
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export function button(text, action) {
  const onclick = (event) => {
    event.stopPropagation();
    action();
  };
  return el("button", { class: "sk-plain sk-link", onclick }, text);
}

// A bar of colours, with a label under each end.
export function ramp(colours, [low, high]) {
  const bar = el("i", { style: `background: linear-gradient(to right, ${colours})` });
  return el("div", { class: "sk-ramp" }, bar, el("span", {}, low), el("span", {}, high));
}

// Adds a script or a style sheet to the page, and resolves when it has loaded.
export function load(tag, attributes) {
  return new Promise((onload, onerror) => document.head.append(el(tag, { ...attributes, onload, onerror })));
}
