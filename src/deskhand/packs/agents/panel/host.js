// The panel's side of the MCP Apps protocol: JSON-RPC, by postMessage, with the frame that holds it.

const PROTOCOL = "2026-01-26";
const METHOD_NOT_FOUND = -32601;

/** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
const awaited = new Map();
let lastId = 0;

/** @param {object} message */
function post(message) {
  // The host's origin is not known to a sandboxed frame, and nothing secret is sent.
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
function ask(method, params) {
  const id = ++lastId;
  post({ id, method, params });
  return new Promise((resolve, reject) => awaited.set(id, { resolve, reject }));
}

/** @param {any} result A tool's. Its data is returned, and its error thrown without the line that is for programs. */
export function dataOf(result) {
  if (result.isError) throw new Error(result.content[0].text.split("\nerror_contract=")[0]);
  return result.structuredContent ?? JSON.parse(result.content[0].text);
}

/**
 * @param {string} name
 * @param {object} [given]
 */
export async function callTool(name, given = {}) {
  return dataOf(await ask("tools/call", { name, arguments: given }));
}

/** @param {any} context */
function dress(context) {
  const { style } = document.documentElement;
  if (context.theme) style.colorScheme = context.theme;
  for (const [name, value] of Object.entries(context.styles?.variables ?? {})) style.setProperty(name, value);
}

/** @param {Record<string, (params: any) => void>} listeners By the name of the notification. */
export async function connect(listeners) {
  const heard = new Map(Object.entries({ ...listeners, "ui/notifications/host-context-changed": dress }));
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params, result, error } = data;
    if (!method) {
      if (error) awaited.get(id)?.reject(new Error(error.message));
      else awaited.get(id)?.resolve(result);
      awaited.delete(id);
    } else if (id === undefined) heard.get(method)?.(params);
    else if (["ping", "ui/resource-teardown"].includes(method)) post({ id, result: {} });
    else post({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
  });
  const { hostContext } = await ask("ui/initialize", {
    protocolVersion: PROTOCOL,
    appInfo: { name: "Deskhand", version: "1" },
    appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
  });
  dress(hostContext ?? {});
  post({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    post({ method: "ui/notifications/size-changed", params: { height } });
  }).observe(document.body);
}
