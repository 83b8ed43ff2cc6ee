// Runs in the frame of diagrams.js. The content-security policy refuses <style> and style="…", which Mermaid writes.
// So here both go through the CSS object model, which it allows, and are spelled out again in the finished picture.

import mermaid from "/packs/documents/vendor/mermaid.js";

const SVG = "http://www.w3.org/2000/svg";
const sheet = new CSSStyleSheet();
let rules = "";
document.adoptedStyleSheets = [sheet];

/** @param {unknown} markup */
const disarmed = (markup) =>
  String(markup)
    .replace(/<style\b[^>]*>.*?<\/style>/gis, "")
    .replace(/<[a-z][^<>]*>/gi, (tag) => tag.replace(/(?<=[\s/"'])(style|on[a-z]+)\s*=/gi, "data-$1="));

/** @param {Element | Document} root */
function rearm(root) {
  for (const element of root.querySelectorAll("[data-style]")) {
    element.setAttribute("style", element.getAttribute("data-style") ?? "");
    element.removeAttribute("data-style");
  }
}

const { setAttribute } = Element.prototype;
/** @this {HTMLElement} */
Element.prototype.setAttribute = function (name, value) {
  if (name === "style" && this.style) this.style.cssText = value;
  else setAttribute.call(this, name, value);
};

const innerHTML = /** @type {any} */ (Object.getOwnPropertyDescriptor(Element.prototype, "innerHTML"));
Object.defineProperty(Element.prototype, "innerHTML", {
  ...innerHTML,
  set(markup) {
    innerHTML.set.call(this, disarmed(markup));
    rearm(this);
  },
});

const { parseFromString } = DOMParser.prototype;
DOMParser.prototype.parseFromString = function (markup, type) {
  return parseFromString.call(this, disarmed(markup), type);
};

const { createElement } = document;
document.createElement = (/** @type {string} */ tag) => {
  if (tag !== "style") return createElement.call(document, tag);
  const set = (/** @type {string} */ text) => {
    rules += text;
    sheet.replaceSync(rules);
  };
  return /** @type {any} */ (Object.defineProperty(document.createElementNS(SVG, "defs"), "innerHTML", { set }));
};

/** @param {string} text */
async function drawDiagram(text) {
  rules = "";
  mermaid.initialize({
    startOnLoad: false,
    securityLevel: "strict",
    suppressErrorRendering: true,
    theme: "default",
    fontFamily: "sans-serif",
  });
  const holder = document.createElement("div");
  holder.innerHTML = (await mermaid.render("diagram", text)).svg;
  const svg = /** @type {SVGSVGElement} */ (holder.firstElementChild);
  const { width, height } = svg.viewBox.baseVal;
  for (const [name, value] of Object.entries({ width, height })) if (value) svg.setAttribute(name, String(value));
  svg.prepend(Object.assign(document.createElementNS(SVG, "style"), { textContent: rules }));
  const title = svg.querySelector(":scope > title")?.textContent || `Diagram: ${text.slice(0, 300)}`;
  return { svg: new XMLSerializer().serializeToString(svg), title };
}

Object.assign(window, { drawDiagram });
