import { get, send } from "/api.js";
import { h } from "/dom.js";
import { duration, moment, path, quoted } from "/format.js";
import { badge, button, card, clipped, empty, linkTo, list, reporting, row, showMore } from "/parts.js";
import { store } from "/store.js";

const FOLLOW_MS = 1000;
const OUTPUT_BYTES = 120_000;
const TONES = { running: "accent", completed: "good", failed: "bad", timeout: "warn", stalled: "warn", killed: "" };
const view = { open: "", limit: OUTPUT_BYTES };

/** @param {any} output */
function streams(output) {
  const shown = ["stdout", "stderr"].filter((name) => output[name]);
  const stream = (/** @type {string} */ name) =>
    h(
      "div.file",
      { key: name },
      h("div.file-head", null, name),
      h("pre.verbatim", { tabindex: 0, role: "group", "aria-label": name, "data-follows": true }, output[name]),
    );
  return h(
    "div.diff",
    null,
    shown.length ? shown.map(stream) : h("p", null, "It has printed nothing."),
    output.truncated && showMore(view, "Show more of the middle"),
  );
}

/**
 * @param {any} job
 * @param {any} output The open job's.
 */
function one(job, output) {
  const running = job.status === "running";
  const open = output?.job_id === job.job_id;
  const took = duration(((job.ended_at ?? Date.now() / 1000) - job.started_at) * 1000);
  const facts = [job.client, path(job.cwd), job.sandboxed ? "sandboxed" : "unconfined", moment(job.started_at), took];
  const port = (/** @type {number} */ number) =>
    h(
      "a.more",
      { key: number, href: `http://127.0.0.1:${number}/`, target: "_blank", rel: "noreferrer" },
      `Open :${number}`,
    );
  const trailing = [
    running && job.ports.map(port),
    badge(job.status === "failed" ? `exit ${job.exit_code}` : job.status, TONES[/** @type {"failed"} */ (job.status)]),
    button(open ? "Hide" : "Output", () => Object.assign(view, { open: open ? "" : job.job_id, limit: OUTPUT_BYTES }), {
      key: "output",
      class: "quiet",
      "aria-expanded": String(open),
    }),
    running
      ? reporting("Stop", () => send("POST", ["jobs", job.job_id, "stop"]), `Stopped ${quoted(job.command)}.`)
      : reporting(
          "Delete",
          () => send("DELETE", ["jobs", job.job_id]),
          `Deleted the output of ${quoted(job.command)}.`,
        ),
  ];
  return row(
    job.job_id,
    clipped(job.job_id, `$ ${job.command}`, "code"),
    [...facts, !running && job.note].filter(Boolean).join(" · "),
    trailing,
    open && streams(output),
  );
}

/** @type {import("/store.js").Page} */
export default {
  name: "jobs",
  title: "Jobs",
  lead: "Commands that are running, and those that ran in the background.",
  icon: "M3 5h18v14H3zM7 10l3 2.5L7 15M13 15h4",
  group: "Runs",
  again: ({ output }) => output?.status === "running" && FOLLOW_MS,
  topics: ["jobs", "sessions"],
  async load() {
    const jobs = await get("jobs");
    const open = jobs.find((/** @type {any} */ job) => job.job_id === view.open);
    return { jobs, output: open && (await get(`jobs/${open.job_id}?max_bytes=${view.limit}`).catch(() => null)) };
  },
  render({ jobs, output }) {
    const rows = (/** @type {boolean} */ running) =>
      jobs
        .filter((/** @type {any} */ job) => (job.status === "running") === running)
        .map((/** @type {any} */ job) => one(job, output));
    const advice = store.status.shell
      ? "Ask an agent to start a dev server or a long build, and follow it here."
      : ["The shell is off. Switch it on in ", linkTo("settings", "Settings"), "."];
    return [
      card("Running", list(rows(true), empty("Nothing is running", advice))),
      rows(false).length > 0 && card("Finished", list(rows(false))),
    ];
  },
};
