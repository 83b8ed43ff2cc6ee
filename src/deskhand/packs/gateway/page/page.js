import { get, send } from "/api.js";
import { h } from "/dom.js";
import { counted, path } from "/format.js";
import {
  badge,
  banner,
  button,
  card,
  clipped,
  command,
  confirm,
  empty,
  list,
  reporting,
  row,
  toast,
  verbatim,
} from "/parts.js";

/** @type {Set<string>} The servers whose tools are shown. */
const opened = new Set();

/** @param {any} server */
function reach({ is_remote, access }) {
  if (is_remote) return "It runs elsewhere, and gets only what a call sends it. Nothing that it does can be undone.";
  if (!access.sandboxed) return "It runs outside the sandbox. What it does in the workspaces can be undone.";
  const hosts = [...access.hosts, ...access.private_hosts].map((host) => (host === "*" ? "any public host" : host));
  return [
    `It may change ${["the workspaces", ...access.write.map(path)].join(", ")}, which can be undone.`,
    access.read.length > 0 && `It may read ${access.read.map(path).join(", ")}.`,
    hosts.length ? `It may reach ${hosts.join(", ")}.` : "It has no network.",
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {any} server
 * @param {any} tool
 */
function one(server, tool) {
  const allow = () => send("POST", ["gateway", server.name, "allow"], { tool: tool.name, allowed: tool.asks });
  const [label, done] = tool.asks ? ["Allow", "runs without asking"] : ["Ask first", "asks first"];
  const trailing = tool.change
    ? [badge("held", "warn")]
    : [
        tool.says_it_only_reads ? badge("says it only reads") : tool.changes_files && badge("changes files"),
        server.reaches_outside && badge(tool.asks ? "asks" : "allowed", tool.asks ? "accent" : "good"),
        server.reaches_outside &&
          reporting(label, allow, `${tool.name} ${done}.`, { key: label, "aria-label": `${label}: ${tool.name}` }),
      ];
  const change = tool.change && h("div.diff", null, verbatim(`What changed in ${tool.name}`, tool.change));
  return row(tool.name, h("code", null, tool.name), clipped(tool.name, tool.description), trailing, change);
}

/** @param {any} server */
function section(server) {
  const { name, seen } = server;
  const remove = async () => {
    const body = h("p", null, "It stops, its tools go from every client, and its keys are forgotten.");
    if (!(await confirm(`Remove ${name}?`, body, "Remove", "danger"))) return;
    await send("DELETE", ["gateway", name]);
    toast(`Removed ${name}.`);
  };
  const isOpen = opened.has(name);
  const controls = [
    server.fault ? badge("failed", "bad") : badge(server.running ? "running" : "stopped", server.running ? "good" : ""),
    button(
      isOpen ? "Hide tools" : counted(server.tools.length, "tool"),
      () => opened.delete(name) || opened.add(name),
      {
        key: "tools",
        class: "quiet",
        "aria-expanded": String(isOpen),
      },
    ),
    reporting("Check", () => send("POST", ["gateway", name, "check"]), `${name} works.`, {
      "aria-label": `Check ${name}`,
    }),
    button("Remove", remove, { "aria-label": `Remove ${name}` }),
  ];
  const accept = () => send("POST", ["gateway", name, "accept"], { seen });
  const tools = server.tools.filter((/** @type {any} */ tool) => isOpen || tool.change);
  const held = `Tools of ${name} have changed, and are held. Agents take a description as advice, so read it first.`;
  return h(
    "div",
    { key: name },
    server.fault && banner("bad", server.fault),
    seen && banner("warn", held, reporting("Accept", accept, `Accepted the changes to ${name}.`, { key: seen })),
    card(
      name,
      list([
        row("server", clipped(name, server.shown, "code"), reach(server), controls),
        ...tools.map((/** @type {any} */ tool) => one(server, tool)),
      ]),
    ),
  );
}

/** @type {import("/store.js").Page} */
export default {
  name: "gateway",
  title: "Servers",
  lead: "Other MCP servers, shared by all your clients. Each starts when it is used.",
  icon: "M4 4h16v6H4zM4 14h16v6H4zM8 7h.01M8 17h.01",
  group: "Setup",
  topics: ["gateway"],
  load: () => get("gateway"),
  render(/** @type {any[]} */ servers) {
    const how = [
      "Add one with ",
      command("deskhand gateway add NAME -- COMMAND"),
      ", or take over a client's with ",
      command("deskhand gateway import CLIENT"),
      ".",
    ];
    return servers.length ? servers.map(section) : card("Servers", empty("No servers yet", how));
  },
};
