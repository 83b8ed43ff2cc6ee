import { get, send } from "/api.js";
import { bars } from "/charts.js";
import { h } from "/dom.js";
import { counted, day, duration, moment, quoted, words } from "/format.js";
import { badge, banner, card, clipped, empty, list, opener, reporting, row, showMore, useStylesheet } from "/parts.js";
import { store } from "/store.js";
import { defaultAgent, loadCatalog } from "./default.js";
import { details, LOG_LINES, logView } from "./details.js";
import { graph } from "./graph.js";
import { lessons } from "./lessons.js";
import { hasEnded, status } from "./status.js";
import { loadPatches, review, work } from "./work.js";

useStylesheet("/packs/agents/page.css");

const PAGE = 20;
const REASONS = {
  retry_delay: "waits before trying again",
  provider_cool_down: "its provider is cooling down after a rate limit",
  resource_claimed: "another agent has claimed what it needs",
  team_limit: "its team is at its limit",
  provider_limit: "its provider is at its limit",
  global_limit: "every place is taken",
  paused: "Deskhand is paused",
};
const OUTCOMES = { running: "accent", completed: "good", partial_failure: "warn", failed: "bad", cancelled: "" };
const view = { open: "", limit: PAGE };
const queueView = { limit: PAGE };

/** @param {string} id */
function toggle(id) {
  view.open = view.open === id ? "" : id;
  logView.limit = LOG_LINES;
}

/** @param {any} agent */
function name(agent) {
  return agent.label === agent.agent_id ? agent.task : agent.label;
}

/**
 * @param {any} agent
 * @param {any} opened
 */
function single(agent, opened) {
  const id = agent.agent_id;
  const open = opened?.agent_id === id;
  const facts = [
    [agent.provider, agent.model].filter(Boolean).join(" "),
    `for ${agent.owner}`,
    moment(agent.created_at),
    agent.duration_s !== undefined && duration(agent.duration_s * 1000),
    agent.tokens && counted(agent.tokens, "token"),
  ];
  const waits = agent.worktree?.state === "unapplied" && hasEnded(agent);
  const trailing = [
    agent.worktree?.file_count > 0 && badge(agent.worktree.state, waits ? "warn" : ""),
    agent.worktree?.left_out && agent.worktree.state !== "discarded" && badge("part left out", "warn"),
    status(agent),
    opener(name(agent), open, () => toggle(id)),
    waits && review(id),
    !hasEnded(agent) &&
      reporting("Cancel", () => send("POST", ["agents", id, "cancel"]), `Cancelled ${quoted(name(agent))}.`),
  ];
  const below = [work(id), open && details(opened)];
  return row(id, clipped(id, name(agent)), facts.filter(Boolean).join(" · "), trailing, below);
}

/**
 * @param {any} team
 * @param {any[]} tasks
 * @param {any} opened
 */
function together(team, tasks, opened) {
  const id = team.team_id;
  const budgets = Object.entries(team.budgets ?? {}).map(
    ([what, { used, limit }]) => `${used.toLocaleString()} of ${limit.toLocaleString()} ${words(what)}`,
  );
  const facts = [counted(tasks.length, "task"), moment(tasks[0].created_at), counted(team.tokens, "token"), ...budgets];
  const ended = team.outcome !== "running";
  const unapplied = tasks.some((task) => task.worktree?.state === "unapplied");
  const leftOut = tasks.some((task) => task.worktree?.left_out && task.worktree.state !== "discarded");
  const title = team.title ?? id;
  const trailing = [
    leftOut && badge("part left out", "warn"),
    ended && unapplied && badge("unapplied", "warn"),
    badge(words(team.outcome), OUTCOMES[/** @type {"failed"} */ (team.outcome)]),
    team.note && review(id),
    !ended && reporting("Cancel", () => send("POST", ["agents", id, "cancel"]), `Cancelled ${quoted(title)}.`),
    ended &&
      !unapplied &&
      !leftOut &&
      reporting("Forget", () => send("POST", ["agents", id, "despawn"]), `Forgot ${quoted(title)}.`, {
        class: "quiet",
      }),
  ];
  const chosen = tasks.find((task) => task.agent_id === opened?.agent_id);
  const conflicts = (team.conflicts ?? []).map((/** @type {any} */ each) =>
    banner("warn", `${each.tasks.join(" and ")} both changed ${each.files.join(", ")}.`),
  );
  const below = [
    graph(tasks, view.open, toggle),
    conflicts.length > 0 && h("div.agent", { key: "conflicts" }, conflicts),
    work(id),
    chosen && [details(opened, ended && review(chosen.agent_id)), work(chosen.agent_id)],
  ];
  return row(id, title, facts.join(" · "), trailing, below);
}

/** @param {any} data */
function queue(data) {
  const waiting = data.agents.filter((/** @type {any} */ agent) => agent.queue);
  waiting.sort((/** @type {any} */ one, /** @type {any} */ other) => one.queue.position - other.queue.position);
  const rows = waiting
    .slice(0, queueView.limit)
    .map((/** @type {any} */ agent) =>
      row(
        agent.agent_id,
        clipped(`queued ${agent.agent_id}`, `${agent.queue.position}. ${name(agent)}`),
        [agent.provider, REASONS[/** @type {"paused"} */ (agent.queue.reason)]].filter(Boolean).join(" · "),
      ),
    );
  const cooling = Object.entries(data.cooling).map(([provider, left]) =>
    banner("warn", `${provider} met a rate limit. Nothing of its starts for ${left} s.`),
  );
  const body = [
    cooling,
    list(rows, empty("Nobody is waiting", "Agents queue here for a place or a folder.")),
    waiting.length > rows.length && showMore(queueView),
  ];
  return card(
    "Queue",
    body,
    h("span.footnote", null, `${data.running} of ${data.limit} running, ${data.queued} waiting`),
  );
}

/** @param {any[]} days */
function tokens(days) {
  const total = days.reduce((sum, each) => sum + each.total, 0);
  if (!total) return null;
  const points = days.map((each) => ({
    label: day(`${each.day}T12:00`),
    value: each.total,
    tip: `${each.input.toLocaleString()} in, ${each.cached.toLocaleString()} of them cached; ${each.output.toLocaleString()} out`,
  }));
  return card("Tokens in seven days", bars("Tokens by day", points), h("span.footnote", null, total.toLocaleString()));
}

/** @type {import("/store.js").Page} */
export default {
  name: "agents",
  title: "Agents",
  lead: "Work that your agents have handed to others. What is done in a checkout waits for you to apply it.",
  icon: "M9.5 3h5v5h-5zM3 16h5v5H3zM16 16h5v5h-5zM12 8v4M5.5 16v-4h13v4",
  group: "Runs",
  topics: ["agents", "lessons", "changes"],
  async load() {
    loadCatalog(store.refresh);
    const [data, known, opened] = await Promise.all([
      get("agents"),
      get("lessons"),
      view.open && get(`agents/${view.open}?lines=${logView.limit}`).catch(() => null),
    ]);
    await loadPatches(data.agents);
    return { data, known, opened };
  },
  render({ data, known, opened }) {
    /** @type {Map<string, any[]>} */
    const families = new Map();
    for (const agent of data.agents) {
      const id = agent.team_id ?? agent.agent_id;
      families.set(id, [...(families.get(id) ?? []), agent]);
    }
    const rows = [...families].slice(0, view.limit).map(([id, agents]) => {
      const team = data.teams.find((/** @type {any} */ each) => each.team_id === id);
      return team ? together(team, agents, opened) : single(agents[0], opened);
    });
    const advice = "Ask your agent to hand a task to Codex, Claude Code or OpenCode, or to a team with a reviewer.";
    const older = families.size > view.limit && showMore(view, "Show older");
    return [
      card("Agents and teams", [list(rows, empty("No agents yet", advice)), older]),
      h("div.pair", null, queue(data), tokens(data.days)),
      lessons(known),
      defaultAgent(),
    ];
  },
};
