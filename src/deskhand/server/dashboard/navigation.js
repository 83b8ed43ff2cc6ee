// The menu: pages in groups, with those of packs that are not in use folded away. On a phone it is a drawer.

import { send } from "./api.js";
import { h } from "./dom.js";
import { button, icon } from "./parts.js";
import { store } from "./store.js";

/** @typedef {import("./store.js").Page} Page */

const GROUPS = ["", "Work", "Runs", "Setup"];
const view = { drawer: false, more: false };

/** @param {boolean} open */
function showDrawer(open) {
  if (view.drawer === open) return;
  view.drawer = open;
  store.redraw();
  /** @type {HTMLElement | null} */ (document.querySelector(open ? "nav [aria-current]" : ".menu"))?.focus();
}

addEventListener("keydown", (event) => event.key === "Escape" && showDrawer(false));
matchMedia("(max-width: 820px)").addEventListener("change", () => showDrawer(false));

export const isDrawerOpen = () => view.drawer;

/**
 * @param {Page[]} used
 * @param {Page[]} unused
 * @param {Page} current
 * @param {{isLost: boolean, isWhole: boolean}} state Whether the daemon is out of reach, and all pages have arrived.
 */
export function navigation(used, unused, current, { isLost, isWhole }) {
  const { waiting, paused } = store.status ?? {};
  const [tone, word] = isLost ? ["bad", "Not connected"] : paused ? ["warn", "Paused"] : ["good", "Running"];
  const count = waiting > 0 && h("span.count", null, waiting);
  const entry = (/** @type {Page} */ page) =>
    h(
      "a",
      {
        key: page.name,
        href: `#/${page.name}`,
        "aria-current": page === current && "page",
        onclick: () => showDrawer(false),
      },
      icon(page.icon),
      page.title,
      page.name === "approvals" && count,
    );
  const group = (/** @type {string} */ title) => {
    const pages = used.filter((page) => (page.group ?? "Work") === title);
    const props = { key: title, role: "group", "aria-label": title || "Main" };
    return pages.length > 0 && h("div", props, title && h("p", { "aria-hidden": "true" }, title), pages.map(entry));
  };
  const toggle = () => {
    view.more = !view.more;
    store.redraw();
  };
  const more = unused.length > 0 && [
    h(
      "button.unused",
      { type: "button", "aria-expanded": String(view.more), onclick: toggle },
      icon("m9 6 6 6-6 6"),
      "Not in use",
    ),
    unused.filter((page) => view.more || page === current).map(entry),
  ];
  const menu = { type: "button", "aria-expanded": String(view.drawer) };
  return h(
    "header.side",
    { class: view.drawer && "open" },
    h(
      "button.menu",
      { ...menu, onclick: () => showDrawer(!view.drawer) },
      icon("M4 7h16M4 12h16M4 17h16"),
      h("span.unseen", null, "Menu"),
      count,
    ),
    h("div.brand", null, h("img", { src: "/icon.svg", alt: "", width: 26, height: 26 }), "Deskhand"),
    h("div.shade", { onclick: () => showDrawer(false) }),
    h(
      "nav",
      { "aria-label": "Pages", "aria-busy": String(!isWhole) },
      GROUPS.map(group),
      h("div", { key: "more" }, more),
    ),
    h(
      "div.daemon",
      null,
      h("span.state", null, h(`span.dot.${tone}`), h("span", null, word)),
      // Resume is in the banner, so that no second click on the emergency stop can lift it.
      button("Pause all", () => send("POST", ["pause"]), { disabled: isLost || paused }),
    ),
  );
}
