// Written by `deskhand connect opencode --hooks`, and removed by `deskhand disconnect opencode`.
import { spawn } from "node:child_process";

const COMMAND = "@COMMAND@";

export const Deskhand = async ({ directory, client }) => {
  const warn = (message) => client.tui?.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  const send = (name, session, more = {}) =>
    new Promise((resolve) => {
      const child = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"] });
      let output = "";
      child.stdout.on("data", (data) => {
        output += data;
      });
      child.on("error", () => resolve({}));
      child.on("close", () => {
        const answer = output.startsWith("{") ? JSON.parse(output) : {};
        if (answer.systemMessage) warn(answer.systemMessage);
        resolve(answer.hookSpecificOutput ?? {});
      });
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, ...more }));
    });
  const call = (input, given) => ({ tool_name: input.tool, tool_input: given, tool_use_id: input.callID });
  const isWatched = (input) => /^(@TOOLS@)$/.test(input.tool);

  return {
    async "chat.message"(input, output) {
      const first = output.parts.find((part) => part.type === "text");
      const { additionalContext } = await send("UserPromptSubmit", input.sessionID, { prompt: first?.text });
      if (additionalContext && first) {
        output.parts.push({ ...first, id: `${first.id}0`, text: additionalContext, synthetic: true });
      }
    },
    async "tool.execute.before"(input, output) {
      if (!isWatched(input)) return;
      const answer = await send("PreToolUse", input.sessionID, call(input, output.args));
      if (answer.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
    },
    async "tool.execute.after"(input, output) {
      if (!isWatched(input)) return;
      const { additionalContext } = await send("PostToolUse", input.sessionID, call(input, input.args));
      if (additionalContext) output.output += `\n\n${additionalContext}`;
    },
    async event({ event }) {
      const name = { "session.idle": "Stop", "permission.asked": "PermissionRequest" }[event.type];
      if (name) await send(name, event.properties.sessionID);
    },
  };
};
