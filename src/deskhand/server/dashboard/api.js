// The control API. The token arrives in the address's fragment, which is never sent, and is taken out of it at once.

export class ApiError extends Error {
  /**
   * @param {number} status 0 when Deskhand did not answer.
   * @param {{message: string, code?: string}} contract
   */
  constructor(status, contract) {
    super(contract.message);
    this.status = status;
    this.code = contract.code;
  }
}

/** Resolves to whether the address held a credential. */
export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("ticket")) return false;
  history.replaceState(null, "", given.has("page") ? `/#/${given.get("page")}` : "/");
  const token = given.get("token");
  if (token) sessionStorage.setItem("token", token);
  else await redeem(given.get("ticket"));
  return true;
}

/** @param {string | null} ticket */
async function redeem(ticket) {
  if (!ticket) return;
  const answer = await fetch("/ticket", { method: "POST", headers: bearer(ticket) }).catch(() => null);
  if (answer?.ok) sessionStorage.setItem("token", (await answer.json()).token);
}

/** The token stays in its tab. Other tabs get it with a pass, which is good until Deskhand stops. */
export async function leavePass() {
  localStorage.setItem("pass", (await get("pass")).pass);
}

export async function usePass() {
  if (!sessionStorage.getItem("token")) await redeem(localStorage.getItem("pass"));
}

function bearer(token = sessionStorage.getItem("token")) {
  return { Authorization: `Bearer ${token}` };
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
  let response;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers: bearer() });
  } catch {
    throw new ApiError(0, { message: "Deskhand did not answer." });
  }
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new ApiError(response.status, body?.error ?? { message: `Deskhand answered ${response.status}.` });
}

/**
 * @param {string} path
 * @returns {Promise<any>}
 */
export async function get(path) {
  return (await request(path, { signal: AbortSignal.timeout(20_000) })).json();
}

/**
 * The newest rows of a long list, however many requests that takes.
 * @param {string} path A route that takes `limit`, and an id as `before`.
 * @param {number} count
 */
export async function newest(path, count) {
  /** @type {any[]} */
  const rows = [];
  for (let full = true; full && rows.length < count; ) {
    const limit = Math.min(count - rows.length, 1000);
    const page = await get(`${path}?limit=${limit}${rows.length ? `&before=${rows.at(-1).id}` : ""}`);
    rows.push(...page);
    full = page.length === limit;
  }
  return rows;
}

/**
 * @param {string} method
 * @param {string[]} parts The path, one segment at a time.
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function send(method, parts, body = {}) {
  return (await request(parts.map(encodeURIComponent).join("/"), { method, body: JSON.stringify(body) })).json();
}

/**
 * The topics that changed, as they do. A list comes every few seconds even when it is empty.
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<string[]>}
 */
export async function* events(signal) {
  // A tab in the background cannot ask the person anything, so it must not make a call wait for them.
  const response = await request(document.hidden ? "events" : "events?attend", { signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const messages = (unread + part.value).split("\n\n");
    unread = messages.pop() ?? "";
    for (const message of messages) yield JSON.parse(message.slice("data: ".length));
  }
}
