// The shell of the page: navigation, and the connection that keeps it live.

import { ApiError, events, get, send, signIn } from "./api.js";
import { element, h, patch } from "./dom.js";
import { clock } from "./format.js";
import activity from "./pages/activity.js";
import approvals from "./pages/approvals.js";
import changes from "./pages/changes.js";
import clients from "./pages/clients.js";
import overview from "./pages/overview.js";
import sessions from "./pages/sessions.js";
import settings from "./pages/settings.js";
import { banner, button, command, empty, icon, toast } from "./parts.js";
import { store } from "./store.js";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 30_000;
const SILENCE_MS = 15_000;
const BETWEEN_LOADS_MS = 200;

/** @type {import("./store.js").Page[][]} For each pack that has any, in their order. */
let packPages = [];
let packsArrived = false;
/** @type {Map<string, any>} The last data of each page, which stays when the daemon goes away. */
const loaded = new Map();
const link = { locked: false, lost: false, problem: "", heardAt: 0, stream: new AbortController(), wake: () => {} };
/** @type {Promise<void> | null} */
let loading = null;
let wanted = false;

const pages = () => [overview, approvals, changes, sessions, ...packPages.flat(), activity, clients, settings];
const named = () => pages().find((page) => location.hash === `#/${page.name}`);
const current = () => named() ?? overview;
/** Whether the address names a page that a pack may yet bring. */
const awaited = () => location.hash.startsWith("#/") && !named() && !packsArrived;
const pause = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function load() {
  const page = awaited() ? null : current();
  try {
    const [status, data] = await Promise.all([get("status"), page?.load()]);
    store.status = status;
    if (page) loaded.set(page.name, data);
    Object.assign(link, { locked: false, problem: "", heardAt: Date.now() / 1000 });
    if (!packPages.length) addPackPages(status.pages);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    link.locked = error.status === 401;
    link.lost ||= error.status === 0;
    link.problem = error.status ? error.message : "";
  }
  draw();
}

/**
 * One pack at a time, so that the page that was asked for waits for few others. Most are named as their pack is.
 * @param {string[]} packs
 */
async function addPackPages(packs) {
  packPages = packs.map(() => []);
  await pause(0); // The page that is loaded is drawn first.
  try {
    for (const name of new Set([...packs.filter((pack) => location.hash === `#/${pack}`), ...packs])) {
      const before = current();
      packPages[packs.indexOf(name)] = [(await import(`/packs/${name}/page.js`)).default].flat();
      if (current() !== before) await refresh();
    }
  } finally {
    packsArrived = true;
    if (loaded.has(current().name)) draw();
    else refresh();
  }
}

/** One load at a time, and one more after it if anything changed meanwhile. */
function refresh() {
  wanted = true;
  loading ??= (async () => {
    try {
      while (wanted) {
        wanted = false;
        await load();
      }
    } finally {
      loading = null;
    }
  })();
  return loading;
}

async function stayConnected() {
  for (let delay = FIRST_RETRY_MS; ; delay = Math.min(delay * 2, LAST_RETRY_MS)) {
    link.stream = new AbortController();
    let silence = setTimeout(() => link.stream.abort(), SILENCE_MS);
    let opening = true;
    try {
      for await (const topics of events(link.stream.signal)) {
        clearTimeout(silence);
        silence = setTimeout(() => link.stream.abort(), SILENCE_MS);
        delay = FIRST_RETRY_MS;
        link.lost = false;
        const relevant = ["status", "settings", "approvals", ...current().topics];
        if (topics.includes("notices")) announce();
        if (opening || link.problem || topics.some((topic) => relevant.includes(topic))) {
          await refresh();
          await pause(BETWEEN_LOADS_MS);
        }
        opening = false;
      }
    } catch (error) {
      link.locked = error instanceof ApiError && error.status === 401;
    }
    clearTimeout(silence);
    if (link.stream.signal.reason === "again") continue;
    link.lost = true;
    draw();
    await Promise.race([pause(delay), new Promise((resolve) => (link.wake = () => resolve(null)))]);
  }
}

function reconnect() {
  link.stream.abort("again");
  link.wake();
}

async function announce() {
  const [notice] = await get("notices").catch(() => []);
  if (notice) toast(`${notice.client}: ${notice.title}. ${notice.text}`);
}

function navigation() {
  const { waiting, paused } = store.status ?? {};
  const [tone, word] = link.lost ? ["bad", "Not connected"] : paused ? ["warn", "Paused"] : ["good", "Running"];
  const entry = (/** @type {import("./store.js").Page} */ page) =>
    h(
      "a",
      { key: page.name, href: `#/${page.name}`, "aria-current": page === current() && "page" },
      icon(page.icon),
      page.title,
      page === approvals && waiting > 0 && h("span.count", null, waiting),
    );
  return h(
    "header.side",
    null,
    h("div.brand", null, h("img", { src: "/icon.svg", alt: "", width: 26, height: 26 }), "Deskhand"),
    h("nav", { "aria-label": "Pages" }, pages().map(entry)),
    h(
      "div.daemon",
      null,
      h("span.state", null, h(`span.dot.${tone}`), word),
      button(paused ? "Resume" : "Pause all", () => send("POST", [paused ? "resume" : "pause"]), {
        disabled: link.lost,
      }),
    ),
  );
}

function banners() {
  const status = store.status ?? {};
  const stale = link.heardAt
    ? `What you see is stale: it is from ${clock(link.heardAt)}.`
    : "There is nothing to show yet.";
  if (link.lost) {
    const advice = [" If it is stopped, run ", command("deskhand start"), "."];
    return banner(
      "bad",
      [h("strong", null, "Deskhand is not answering. "), stale, advice],
      button("Try now", reconnect),
    );
  }
  return [
    link.problem && banner("bad", `${link.problem} ${stale}`),
    status.paused && banner("warn", [h("strong", null, "Paused. "), "Every call is refused and jobs are frozen."]),
    status.settings_error && banner("bad", [h("strong", null, "Every call is refused. "), status.settings_error]),
    status.missing_workspaces?.length > 0 &&
      banner("warn", `Missing workspaces: ${status.missing_workspaces.join(", ")}`),
  ];
}

function draw() {
  const page = current();
  const waiting = store.status?.waiting;
  document.title = `${waiting ? `(${waiting}) ` : ""}${page.title} · Deskhand`;
  if (link.locked) {
    const how = ["Run ", command("deskhand dashboard"), " in a terminal. It opens this page with your key."];
    patch(element("app"), h("main.locked", null, h("h1", null, "Deskhand"), empty("This tab is not signed in", how)));
    return;
  }
  if (awaited() && !(link.lost || link.problem)) return;
  const content = loaded.has(page.name) && page.render(loaded.get(page.name));
  patch(element("app"), [
    h("button.skip", { type: "button", onclick: () => element("title").focus() }, "Skip to the page"),
    navigation(),
    h(
      "main",
      null,
      h("div.banners", { role: "alert" }, banners()),
      h("div.heading", null, h("h1", { id: "title", tabindex: -1 }, page.title), h("p", null, page.lead)),
      h("div.page", { key: page.name, class: link.lost && "stale", "aria-busy": String(!content) }, content),
    ),
  ]);
}

Object.assign(store, { refresh, redraw: draw });
addEventListener("hashchange", async () => {
  if (await signIn()) reconnect();
  draw();
  scrollTo(0, 0);
  document.getElementById("title")?.focus();
  refresh();
});
document.addEventListener("visibilitychange", reconnect);
setInterval(() => (link.lost ? draw() : refresh()), 30_000); // "2 min ago" grows old, and sessions expire quietly.
await signIn();
stayConnected();
