// The shell of the page: which page is shown, and the connection that keeps it live.

import { ApiError, events, get, leavePass, send, signIn, usePass } from "./api.js";
import { element, h, patch } from "./dom.js";
import { clock } from "./format.js";
import { isDrawerOpen, navigation } from "./navigation.js";
import activity from "./pages/activity.js";
import approvals from "./pages/approvals.js";
import changes from "./pages/changes.js";
import clients from "./pages/clients.js";
import overview from "./pages/overview.js";
import sessions from "./pages/sessions.js";
import settings from "./pages/settings.js";
import { banner, button, command, empty, linkTo, toast } from "./parts.js";
import { steadily } from "./steady.js";
import { store } from "./store.js";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 30_000;
const SILENCE_MS = 15_000;
const BETWEEN_LOADS_MS = 200;
const PACKS = (element("app").dataset.packs ?? "").split(" ");

/** @type {import("./store.js").Page[][]} For each pack that has any, in their order. */
const packPages = PACKS.map(() => []);
/** @type {Promise<void> | undefined} */
let namedPage;
let packsAskedFor = false;
let packsArrived = false;
/** @type {Map<string, any>} The last data of each page, which stays when the daemon goes away. */
const loaded = new Map();
const link = {
  locked: false,
  lost: false,
  outdated: false,
  problem: "",
  heardAt: 0,
  stream: new AbortController(),
  wake: () => {},
};
/** @type {Promise<void> | null} */
let loading = null;
let wanted = false;
let again = 0;
/** The page whose content was last drawn, and whether under the drawer. */
let drawn = "";

const pages = () => [overview, approvals, changes, sessions, ...packPages.flat(), activity, clients, settings];
const unusedPages = () => packPages.filter((_, at) => store.status?.unused_pages.includes(PACKS[at])).flat();
const named = () => pages().find((page) => location.hash === `#/${page.name}`);
const current = () => named() ?? overview;
/** Whether the address names a page that a pack may yet bring. */
const awaited = () => location.hash.startsWith("#/") && !named() && !packsArrived;
const pause = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function load() {
  await namedPage;
  const page = awaited() ? null : current();
  clearTimeout(again);
  try {
    const [status, data] = await Promise.all([get("status"), page?.load()]);
    store.status = status;
    if (page) loaded.set(page.name, data);
    const wait = page?.again?.(data);
    if (wait) again = setTimeout(() => document.hidden || refresh(), wait);
    Object.assign(link, { locked: false, problem: "", heardAt: Date.now() / 1000 });
    if (!packsAskedFor) addOtherPages();
  } catch (error) {
    if (!(error instanceof ApiError)) {
      if (await noticeUpdate()) return;
      throw error;
    }
    link.locked = error.status === 401;
    link.lost ||= error.status === 0;
    link.problem = error.status ? error.message : "";
  }
  draw();
}

/** @param {string} name */
async function addPack(name) {
  const brought = [(await import(`./packs/${name}/page.js`)).default].flat();
  packPages[PACKS.indexOf(name)] = brought;
  try {
    for (const page of brought) localStorage.setItem(`pack of #/${page.name}`, name);
  } catch {
    // The browser's storage is full. The next visit looks in every pack.
  }
}

/** The page that the address names is fetched while the connection opens. Its pack is known from an earlier visit. */
async function addNamedPage() {
  if (!awaited()) return;
  const likely = PACKS.filter((pack) => pack === localStorage.getItem(`pack of ${location.hash}`));
  const bring = (/** @type {string} */ pack) => addPack(pack).then(() => named() ?? Promise.reject());
  await Promise.any((likely.length ? likely : PACKS).map(bring)).catch(() => {}); // addOtherPages reports a fault.
}

async function addOtherPages() {
  packsAskedFor = true;
  await pause(0); // The page that is loaded is drawn first.
  const failed = (await Promise.allSettled(PACKS.map(addPack))).find((one) => one.status === "rejected");
  packsArrived = true;
  if (loaded.has(current().name)) draw();
  else refresh();
  if (failed && !(await noticeUpdate())) throw failed.reason;
}

/** Resolves to whether Deskhand now has other files than this page's. It then gives this page no more of them. */
async function noticeUpdate() {
  const answer = await fetch(import.meta.url, { method: "HEAD", cache: "no-store" }).catch(() => null);
  link.outdated ||= answer?.status === 410;
  if (link.outdated) draw();
  return link.outdated;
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
      await usePass();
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
        if (opening) Promise.allSettled([leavePass(), noticeUpdate()]);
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
  const [notice] = await get("notices?limit=1").catch(() => []);
  if (!notice) return;
  const elsewhere = notice.page !== "overview" && notice.page !== current().name;
  toast(`${notice.client}: ${notice.title}. ${notice.text}`, "", elsewhere && linkTo(notice.page, "Open"));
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
    link.outdated &&
      banner(
        "warn",
        "Deskhand has been updated. Reload this page to use the new version.",
        button("Reload", () => location.reload()),
      ),
    link.problem && banner("bad", `${link.problem} ${stale}`),
    status.paused &&
      banner(
        "warn",
        [h("strong", null, "Paused. "), "Every call is refused and jobs are frozen."],
        button("Resume", () => send("POST", ["resume"])),
      ),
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
  const unused = unusedPages();
  const used = pages().filter((one) => !unused.includes(one));
  const whole = [
    h("button.skip", { type: "button", onclick: () => element("title").focus() }, "Skip to the page"),
    navigation(used, unused, page, { isLost: link.lost, isWhole: packsArrived }),
    h(
      "main",
      { inert: isDrawerOpen() },
      h("div.banners", { role: "alert" }, banners()),
      h("div.heading", null, h("h1", { id: "title", tabindex: -1 }, page.title), h("p", null, page.lead)),
      h("div.page", { key: page.name, class: link.lost && "stale", "aria-busy": String(!content) }, content),
    ),
  ];
  steadily(() => patch(element("app"), whole), drawn !== `${page.name} ${isDrawerOpen()}`);
  drawn = content ? `${page.name} ${isDrawerOpen()}` : "";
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
addEventListener("storage", (event) => event.key === "pass" && link.locked && reconnect());
setInterval(() => (link.lost ? draw() : refresh()), 30_000); // "2 min ago" grows old, and sessions expire quietly.
await signIn();
namedPage = addNamedPage();
stayConnected();
