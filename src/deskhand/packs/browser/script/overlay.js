// The visual companion. It is given a word from a fixed list and a point, and so can show nothing of the page.

import { OVERLAY_TAG } from "./dom.js";

const LINGER_MS = 4000;
/** @type {Record<string, string>} */
const DOINGS = { read: "Reading", click: "Clicking", type: "Typing", point: "Pointing", scroll: "Scrolling" };
const STYLE = `
  :host { all: initial !important; position: fixed !important; inset: 0 !important; z-index: 2147483647 !important;
    pointer-events: none !important; }
  div { position: fixed; box-sizing: border-box; }
  .frame { inset: 0; border: 2px solid #4f63d2; }
  .badge { right: 12px; bottom: 12px; padding: 5px 11px; border-radius: 14px; background: #20263f; color: #fff;
    font: 500 12px/16px system-ui, sans-serif; }
  .cursor { left: -9px; top: -9px; width: 18px; height: 18px; border: 2px solid #fff; border-radius: 50%;
    background: #4f63d299; outline: 1px solid #20263f; }
  @media print { div { display: none; } }`;

/** @type {{host: HTMLElement, badge: HTMLElement, cursor: HTMLElement} | undefined} */
let overlay;
let lingering = 0;

/** @type {(tag: string) => HTMLElement} In an XML document, `createElement` would not make an HTML element. */
const htmlElement = (tag) => document.createElementNS("http://www.w3.org/1999/xhtml", tag);

function buildOverlay() {
  const host = htmlElement(OVERLAY_TAG);
  const root = host.attachShadow({ mode: "closed" });
  // A constructed sheet is not subject to the page's content security policy.
  const sheet = new window.CSSStyleSheet();
  sheet.replaceSync(STYLE);
  root.adoptedStyleSheets = [sheet];
  const [, badge, cursor] = ["frame", "badge", "cursor"].map((className) =>
    root.appendChild(Object.assign(htmlElement("div"), { className })),
  );
  badge.role = "status";
  cursor.hidden = true;
  return { host, badge, cursor };
}

export const overlayShown = () => Boolean(overlay?.host.isConnected);
export const hideOverlay = () => overlay?.host.remove();

/** @param {{doing: string, x?: number, y?: number}} request */
export function showOverlay({ doing, x, y }) {
  if (!document.body || window !== window.top) return;
  overlay ??= buildOverlay();
  const { host, badge, cursor } = overlay;
  const say = () => {
    const text = `Deskhand · ${DOINGS[doing]}`;
    if (badge.textContent !== text) badge.textContent = text;
  };
  if (host.isConnected) say();
  else {
    // A screen reader announces a change to a live region, and not one that arrives with its text.
    badge.textContent = "";
    document.documentElement.append(host);
    setTimeout(() => badge.textContent || say(), 50);
  }
  if (x !== undefined) {
    cursor.hidden = false;
    cursor.style.translate = `${x}px ${y}px`;
  }
  clearTimeout(lingering);
  lingering = setTimeout(hideOverlay, LINGER_MS);
}
