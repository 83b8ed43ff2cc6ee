// The board: spaces, their tabs, and a card for each widget.

import { get, send } from "/api.js";
import { h } from "/dom.js";
import { ago } from "/format.js";
import { form } from "/forms.js";
import { action, badge, button, card, empty, icon, list, prompt, row, showMore, withCommands } from "/parts.js";
import { access, checkCatalogs, library, loadLibrary, options } from "./library.js";
import { parts, perform, undoButton } from "./parts.js";

/** Which tab a window shows is its own affair. */
const view = { tab: sessionStorage.getItem("tab") ?? "", mode: "cards", menu: "", limit: 100 };

const arrange = (/** @type {string} */ name, /** @type {object} */ given) => perform("board", name, given);

/** @param {string} tab */
function go(tab) {
  view.tab = tab;
  sessionStorage.setItem("tab", tab);
  if (view.mode === "library") view.mode = "cards";
}

/**
 * @param {string} title
 * @param {number} index
 * @param {number} count
 * @param {(position: number) => unknown} move
 */
function order(title, index, count, move) {
  return [
    button("Earlier", () => move(index), { disabled: index === 0, "aria-label": `Earlier: ${title}` }),
    button("Later", () => move(index + 2), { disabled: index === count - 1, "aria-label": `Later: ${title}` }),
  ];
}

/**
 * @param {any} widget
 * @param {number} index
 * @param {any} board
 */
function menu(widget, index, board) {
  const place = (/** @type {object} */ where) => arrange("place", { widget: widget.name, ...where });
  const tabs = board.spaces.flatMap((/** @type {any} */ space) =>
    space.tabs.map((/** @type {any} */ tab) =>
      h("option", { key: tab.id, value: tab.id }, `${space.title}: ${tab.title}`),
    ),
  );
  const onchange = action((event) => place({ tab: event.currentTarget.value }));
  return h(
    "div.widget-menu",
    null,
    h(
      "div.actions",
      null,
      access(widget),
      board.arranges && order(widget.title, index, board.cards.length, (position) => place({ position })),
      board.arranges && tabs.length > 1 && h("select", { "aria-label": "Move to", value: board.tab, onchange }, tabs),
    ),
    options(widget),
  );
}

/**
 * @param {any} widget
 * @param {number} index
 * @param {any} board
 */
function widgetCard(widget, index, board) {
  const open = view.menu === widget.name;
  const { at, running } = widget.refresh ?? {};
  const opener = {
    type: "button",
    "aria-label": `Options for ${widget.title}`,
    "aria-expanded": String(open),
    onclick: action(() => (view.menu = open ? "" : widget.name)),
  };
  return h(
    "section.card.widget",
    { key: widget.name, "aria-label": widget.title },
    h(
      "div.card-head",
      null,
      h("h2", null, widget.title),
      widget.offline && badge("offline", "warn"),
      !widget.shown && badge("hidden from agents"),
      h("button.button.quiet.dots", opener, icon("M5 12h.01M12 12h.01M19 12h.01")),
    ),
    open && menu(widget, index, board),
    widget.problem && h("p.widget-problem", { class: widget.offline ? "warn" : "bad" }, withCommands(widget.problem)),
    parts(widget.name, widget.parts, widget.name, widget.has_more && showMore(view)),
    widget.refresh &&
      h(
        "div.widget-foot",
        null,
        running ? "Updating…" : at ? `Updated ${ago(at)}` : "Not updated yet",
        button("Refresh", () => send("POST", ["widgets", widget.name, "refresh"]), {
          class: "quiet",
          "aria-label": `Refresh ${widget.title}`,
        }),
      ),
  );
}

/**
 * @param {"space" | "tab"} kind
 * @param {any[]} all
 * @param {object} within
 */
function editor(kind, all, within) {
  const one = (/** @type {any} */ each, /** @type {number} */ index) => {
    const update = (/** @type {object} */ change) => arrange(`update_${kind}`, { [kind]: each.id, ...change });
    const title = { name: "title", label: `Title of the ${kind} ${each.title}`, value: each.title, required: true };
    return h(
      "li",
      { key: each.id },
      h(
        "div.actions.arranged",
        null,
        form(`${kind} ${each.id}`, [title], "Rename", async (changed) => !changed.title || update(changed)),
        order(each.title, index, all.length, (position) => update({ position })),
        button("Remove", () => arrange(`remove_${kind}`, { [kind]: each.id }), {
          disabled: all.length === 1,
          "aria-label": `Remove the ${kind} ${each.title}`,
        }),
      ),
    );
  };
  const words = { label: `New ${kind}`, placeholder: `New ${kind}`, submit: `Add ${kind}` };
  const add = prompt(words, (title) => arrange(`add_${kind}`, { title, ...within }));
  return list([...all.map(one), h("li", { key: "new" }, add)]);
}

/**
 * @param {any} board
 * @param {any} space
 */
function bar(board, space) {
  const onchange = action((event) => go(event.currentTarget.value));
  const spaces = board.spaces.map((/** @type {any} */ each) =>
    h("option", { key: each.id, value: each.tabs[0].id }, each.title),
  );
  const tab = (/** @type {any} */ each) =>
    button(each.title, () => go(each.id), {
      key: each.id,
      class: "quiet",
      "aria-pressed": String(each.id === board.tab && view.mode !== "library"),
    });
  const mode = (/** @type {string} */ label, /** @type {string} */ name) => {
    const work = () => {
      view.mode = view.mode === name ? "cards" : name;
      if (view.mode === "library") checkCatalogs().catch(() => {});
    };
    return button(label, work, { "aria-pressed": String(view.mode === name) });
  };
  return h(
    "div.board-bar",
    null,
    spaces.length > 1 && h("select", { "aria-label": "Space", value: space.tabs[0].id, onchange }, spaces),
    h("div.actions.board-tabs", { role: "group", "aria-label": "Tabs" }, space.tabs.map(tab)),
    board.arranges && mode("Arrange", "arrange"),
    mode("Widgets", "library"),
  );
}

/** @type {import("/store.js").Page} */
export default {
  name: "board",
  title: "Board",
  lead: "Your widgets. What an agent does in them shows here as it happens.",
  icon: "M3 4h18v16H3zM8 8v8M12 8v4M16 8v6",
  topics: ["widgets", "agents"],
  async load() {
    const [board, all] = await Promise.all([
      get(`board?${new URLSearchParams({ tab: view.tab, rows: String(view.limit) })}`),
      view.mode === "library" && loadLibrary(),
    ]);
    return { board, all };
  },
  render({ board, all }) {
    const space = board.spaces.find((/** @type {any} */ each) =>
      each.tabs.some((/** @type {any} */ tab) => tab.id === board.tab),
    );
    if (all) return [bar(board, space), library(all)];
    const cards = board.cards.map((/** @type {any} */ each, /** @type {number} */ at) => widgetCard(each, at, board));
    return [
      bar(board, space),
      view.mode === "arrange" &&
        h(
          "div.pair",
          null,
          card("Spaces", editor("space", board.spaces, {})),
          card(`Tabs of ${space.title}`, editor("tab", space.tabs, { space: space.id })),
        ),
      cards.length
        ? h("div.board", null, cards)
        : empty("This tab is empty", "Move a card here from its options, or install one under Widgets."),
      board.removals.length > 0 &&
        card(
          "Recently removed",
          list(
            board.removals.map((/** @type {any} */ one) =>
              row(one.id, one.summary, ago(one.at), undoButton(one, "Put back")),
            ),
          ),
        ),
    ];
  },
};
