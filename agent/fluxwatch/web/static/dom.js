// Building and updating elements. Strings only ever become text nodes, never markup.
"use strict";

/** An element from "tag.class.class", optional attributes, and children. Falsy children are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Make `parent` hold `wanted`, touching only what differs, so that focus and selection survive. */
function patchChildren(parent, wanted) {
  wanted.forEach((node, index) => {
    const present = parent.childNodes[index];
    if (!present) parent.append(node);
    else if (present.nodeName !== node.nodeName) present.replaceWith(node);
    else patch(present, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(present, wanted) {
  if (wanted.nodeType === Node.TEXT_NODE) {
    if (present.data !== wanted.data) present.data = wanted.data;
    return;
  }
  if (wanted.figure) {
    // What is inside a chart belongs to the chart library.
    present.figure = wanted.figure;
    if (present.dataset.kind !== wanted.dataset.kind) present.replaceWith(wanted);
    else present.ariaLabel = wanted.ariaLabel;
    return;
  }
  for (const { name } of [...present.attributes]) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  patchChildren(present, [...wanted.childNodes]);
}

function show(...nodes) {
  patchChildren(document.getElementById("root"), nodes);
  drawCharts();
}
