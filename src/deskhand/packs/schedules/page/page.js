import { get, send } from "/api.js";
import { fileDiff } from "/diff.js";
import { h } from "/dom.js";
import { counted, moment, path, quoted } from "/format.js";
import {
  badge,
  banner,
  button,
  card,
  command,
  confirm,
  empty,
  linkTo,
  list,
  opener,
  row,
  showMore,
  toast,
  useStylesheet,
  verbatim,
} from "/parts.js";

useStylesheet("/packs/schedules/page.css");

/** @type {Record<string, string>} */
const TONES = { succeeded: "good", failed: "bad", rolled_back: "warn", waiting: "warn", running: "accent" };
/** @type {Record<string, string>} */
const TRIGGERS = { calendar: "on time", missed: "made up for a missed time", person: "started by you" };
const FILES_SHOWN = 50;

const view = { open: "", run: "", limit: 50 };
const past = { limit: 10 };

/** @param {string} status */
const statusBadge = (status) => badge(status.replace("_", " "), TONES[status]);

async function load() {
  const schedules = await get("schedules");
  if (!schedules.some((/** @type {any} */ one) => one.name === view.open)) return { schedules, runs: [], files: [] };
  const runs = await get(`schedules/${encodeURIComponent(view.open)}/runs?limit=${past.limit + 1}`);
  const ids = runs.find((/** @type {any} */ run) => run.run_id === view.run)?.transaction_ids ?? [];
  const diff = (/** @type {string} */ id) => get(`history/${id}/diff?pictures=true&limit=${FILES_SHOWN + 1}`);
  const diffs = await Promise.allSettled(ids.slice(0, FILES_SHOWN).map(diff));
  // A change that the history has forgotten has no diff.
  return { schedules, runs, files: diffs.flatMap((one) => (one.status === "fulfilled" ? one.value : [])) };
}

/**
 * @param {any} run
 * @param {any[]} files
 */
function openedRun(run, files) {
  const undo = async () => {
    const body = h("p", null, "Files that were edited since are merged, or left alone. This can itself be undone.");
    if (!(await confirm("Take back all that this run changed?", body, "Undo"))) return;
    await send("POST", ["schedules", run.schedule, "runs", run.run_id, "undo"]);
    toast("Undone.");
  };
  const left = Object.entries(run.not_rolled_back ?? {});
  const shown = files.slice(0, FILES_SHOWN).map((file, at) => h("div", { key: at }, fileDiff(file, files.length > 5)));
  const nothing = run.transaction_ids ? "Its changes are no longer kept." : "It changed no file.";
  return h(
    "div.schedule-run",
    null,
    left.map(([file, why]) => banner("warn", `Not rolled back: ${file} (${why})`)),
    (run.irreversible ?? []).map((/** @type {string} */ sentence) => banner("warn", sentence)),
    run.output && verbatim("What it printed", run.output),
    shown.length ? h("div.diff", null, shown) : run.ended_at && h("p", null, nothing),
    files.length > FILES_SHOWN && h("p", null, "There is more under ", linkTo("changes", "Changes"), "."),
    shown.length > 0 && !run.undo_id && h("div.schedule-moves", null, button("Undo this run", undo)),
  );
}

/**
 * @param {any} run
 * @param {any[]} files
 */
function pastRun(run, files) {
  const open = view.run === run.run_id;
  const facts = [run.file ? `for ${path(run.file)}` : TRIGGERS[run.trigger], run.reason];
  const trailing = [
    run.status === "waiting" && linkTo("approvals", "Review"),
    run.undo_id && run.status === "succeeded" && badge("undone"),
    statusBadge(run.status),
    run.status !== "skipped" &&
      opener(`the run of ${moment(run.started_at)}`, open, () => (view.run = open ? "" : run.run_id)),
  ];
  const detail = facts.filter(Boolean).join(" · ");
  return row(run.run_id, moment(run.started_at), detail, trailing, open && openedRun(run, files));
}

/**
 * @param {any} schedule
 * @param {{runs: any[], files: any[]}} data
 */
function opened(schedule, { runs, files }) {
  const { name } = schedule;
  const move = (/** @type {string} */ what) => () => send("POST", ["schedules", name, what]);
  const remove = async () => {
    const body = h("p", null, "Its list of runs goes too. What they changed stays in the history.");
    if (!(await confirm(`Remove ${name}?`, body, "Remove", "danger"))) return;
    await send("DELETE", ["schedules", name]);
    toast(`Removed ${quoted(name)}.`);
  };
  const isRunning = runs.some((run) => ["running", "waiting"].includes(run.status));
  const start = () => send("POST", ["schedules", name, "run"], { wait: false });
  return h(
    "div.schedule",
    null,
    schedule.paused && banner("warn", `It is paused. ${schedule.paused}`),
    verbatim(`What ${name} does`, schedule.text),
    h(
      "div.schedule-moves",
      null,
      isRunning ? button("Stop this run", move("stop")) : schedule.cron && button("Run now", start),
      schedule.paused ? button("Resume", move("resume"), { class: "primary" }) : button("Pause", move("pause")),
      button("Remove", remove),
    ),
    h("h3", null, "Runs"),
    list(
      runs.slice(0, past.limit).map((run) => pastRun(run, files)),
      h("p", null, "It has not run yet."),
    ),
    runs.length > past.limit && showMore(past, "Show older runs"),
  );
}

/**
 * @param {any} schedule
 * @param {any} data
 */
function agreed(schedule, data) {
  const open = view.open === schedule.name;
  const last = schedule.last_run;
  const facts = [
    schedule.when,
    schedule.next_at && `next ${moment(schedule.next_at)}`,
    last ? `last ${moment(last.started_at)}` : "never run",
  ];
  const trailing = [
    last && statusBadge(last.status),
    schedule.paused && badge("paused", "warn"),
    opener(schedule.name, open, () => (view.open = open ? "" : schedule.name)),
  ];
  return row(schedule.name, schedule.name, facts.filter(Boolean).join(" · "), trailing, open && opened(schedule, data));
}

/** @param {any} schedule */
function proposed({ name, state, proposal }) {
  const { digest } = proposal;
  const decide = (/** @type {string} */ what) => () => send("POST", ["schedules", name, what], { digest });
  const body = h(
    "div.schedule",
    null,
    proposal.mark && banner("warn", `Its author had read content from ${proposal.mark}.`),
    verbatim(`What is proposed for ${name}`, proposal.text),
    h(
      "div.schedule-moves",
      null,
      button("Activate", decide("activate"), { class: "primary", "aria-label": `Activate ${name}` }),
      button("Dismiss", decide("dismiss"), { "aria-label": `Dismiss ${name}` }),
    ),
  );
  const detail = `${state === "proposed" ? "New" : "A change"}, from ${proposal.author}`;
  // By its digest, so that a click on what was read cannot land on a later proposal.
  return row(`${name} ${digest}`, name, detail, null, body);
}

/** @type {import("/store.js").Page} */
export default {
  name: "schedules",
  title: "Schedules",
  lead: "Work that runs while you are away, by the calendar or when a file arrives.",
  icon: "M4 6h16v14H4zM4 10h16M8 3v4M16 3v4M12 13v3h3",
  group: "Runs",
  topics: ["schedules"],
  load,
  render(data) {
    /** @type {any[]} */
    const schedules = data.schedules;
    const proposals = schedules.filter((one) => one.proposal);
    const next = (/** @type {any} */ one) => (one.next_at ? Date.parse(one.next_at) : Number.MAX_VALUE);
    const all = schedules.filter((one) => one.state !== "proposed").sort((a, b) => next(a) - next(b));
    const shown = all.filter((one, at) => at < view.limit || one.name === view.open);
    const advice = ["Ask an agent to propose one, or see ", command("deskhand schedule add --help"), "."];
    const rows = list(
      shown.map((one) => agreed(one, data)),
      empty("No schedules yet", advice),
    );
    return [
      proposals.length > 0 && card("Waiting for your yes", list(proposals.map(proposed))),
      card(
        "Soonest first",
        [rows, all.length > view.limit && showMore(view)],
        all.length > 0 && badge(counted(all.length, "schedule")),
      ),
    ];
  },
};
