// One agent: what it was asked, what it did, and what can be done with it.

import { send } from "/api.js";
import { h } from "/dom.js";
import { counted, path, words } from "/format.js";
import { banner, button, confirm, prompt, reporting, showMore, verbatim, withCommands } from "/parts.js";
import { hasEnded } from "./status.js";
import { discard, leftOut } from "./work.js";

export const LOG_LINES = 300;
/** How many lines of the open agent's log are shown. */
export const logView = { limit: LOG_LINES };

/**
 * @param {string} title
 * @param {string | undefined} text
 */
function part(title, text) {
  return (
    text &&
    h("div.file", { key: title, class: title.toLowerCase() }, h("div.file-head", null, title), verbatim(title, text))
  );
}

/**
 * @param {any} agent
 * @param {import("/dom.js").Child} [review]
 */
export function details(agent, review) {
  const act = (/** @type {string} */ name, body = {}) => send("POST", ["agents", agent.agent_id, name], body);
  const { checkpoint = {}, worktree } = agent;
  const resumeChecked = async () => {
    const text = `It is not known what it did, because ${checkpoint.outcome_unknown}. Read its log and look at the result first.`;
    if (await confirm("Let it go on?", h("p", null, text), "I have checked")) await act("resume", { checked: true });
  };
  const left = worktree?.state !== "discarded" && worktree?.left_out;
  const facts = [
    agent.agent_id,
    `${words(agent.access_mode)} in ${path(agent.cwd)}`,
    agent.sandboxed ? "in Deskhand's sandbox" : "outside Deskhand's sandbox",
    counted(agent.tool_calls, "call"),
    worktree?.file_count > 0 &&
      `${counted(worktree.file_count, "file")}, +${worktree.insertions} −${worktree.deletions}`,
  ];
  return h(
    "div.agent",
    { key: agent.agent_id },
    h("p.row-detail", null, facts.filter(Boolean).join(" · ")),
    agent.error && banner(hasEnded(agent) ? "bad" : "warn", withCommands(agent.error.message)),
    left && banner("warn", [leftOut(left), worktree.path && ` Copy what you need from ${path(worktree.path)}.`]),
    part("Task", agent.prompt),
    agent.has_more_logs && showMore(logView, "Show earlier lines of the log"),
    part("Log", agent.logs),
    part("Result", agent.result),
    h(
      "div.agent-moves",
      null,
      worktree?.state === "unapplied" && review,
      checkpoint.retry_safe && button("Start over", () => act("retry")),
      checkpoint.resumable && button("Resume", () => act("resume")),
      checkpoint.outcome_unknown && button("Resume anyway", resumeChecked),
      hasEnded(agent) && left && worktree.state !== "unapplied" && button("Discard", () => discard(agent.agent_id)),
      hasEnded(agent) &&
        !agent.team_id &&
        !left &&
        worktree?.state !== "unapplied" &&
        reporting("Forget", () => act("despawn"), `Forgot ${agent.title ?? agent.agent_id}.`),
      agent.status === "completed" &&
        worktree?.state !== "discarded" &&
        prompt(
          { key: `more ${agent.agent_id}`, label: "Ask for more", submit: "Send", placeholder: "Ask for more" },
          (message) => act("resume", { message }),
        ),
    ),
  );
}
