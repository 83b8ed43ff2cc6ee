// The Clients page's card for those that come through the public endpoint.

import { get, send } from "../api.js";
import { element, h } from "../dom.js";
import { moment } from "../format.js";
import { action, badge, button, card, command, confirm, list, prompt, row, toast } from "../parts.js";

const PROFILES = {
  read_only: "Read only",
  standard: "Standard: changes in workspaces",
  trusted: "Trusted: all that the settings allow",
};

/** @param {Record<string, any>} props */
function profiles(props) {
  const options = Object.entries(PROFILES).map(([value, words]) => h("option", { value }, words));
  return h("select", props, options);
}

/** @param {string} typed */
async function decide(typed) {
  const code = typed.replace(/\W/g, "") || "-";
  const asking = await get(`consents/${code}`);
  let profile = "standard";
  const onchange = (/** @type {any} */ event) => {
    profile = event.target.value;
  };
  const deny = async () => {
    await send("POST", ["consents", code, "deny"]);
    /** @type {HTMLDialogElement} */ (element("dialog")).close();
    toast("It was turned away.");
  };
  const body = [
    h("p", null, "A client at ", h("strong", null, asking.destination), " asks to use this computer."),
    h("p", null, "It calls itself ", h("bdi", null, asking.title), ". Deskhand cannot check that name."),
    h("p", null, "Go on only if you began this yourself, and the code is from your own browser."),
    h("label.actions", { key: code }, "At most", profiles({ value: profile, onchange })),
    h("p", null, button("I did not begin this: turn it away", deny)),
  ];
  // Cancel and Escape decide nothing: the code still works until it expires.
  if (!(await confirm("Let this client in?", body, "Let it in"))) return;
  await send("POST", ["consents", code, "allow"], { profile });
  toast("It is let in. The browser goes on by itself.");
}

/** @param {any} granted */
function allowed({ name, approves_in_client: approves, options }) {
  const onchange = action(async ({ target }) => {
    const wanted = target.checked;
    target.checked = approves; // Until it is stored.
    const body = [
      h("p", null, "Deskhand will take this client's word that you said yes to one of its calls."),
      h("p", null, "Choose it only if the client shows its forms to you, and not to its model."),
    ];
    if (wanted && !(await confirm(`Answer approvals in ${name}?`, body, "Take its word"))) return;
    await send("PUT", ["grants", name, "allowed"], { approves_in_client: wanted });
    target.checked = wanted;
  });
  const label = "Answers approvals in the client";
  const props = { type: "checkbox", role: "switch", checked: approves, onchange, "aria-label": `${label}: ${name}` };
  const profile = options.messenger_profile ? [`--messenger-profile ${options.messenger_profile}`] : [];
  const flags = [...(options.flags ?? []), ...profile].join(" ");
  const messenger = flags ? ["Messenger: ", h("code", null, flags), ". "] : "It has no messenger flags. ";
  return [
    h("p.grant-choice", null, h("label.actions", null, h("input.switch", props), label)),
    h("p.row-detail", null, messenger, "Set them with ", command(`deskhand grant set ${name}`), "."),
  ];
}

/**
 * @param {any} granted
 * @param {any} endpoint
 */
function grant(granted, endpoint) {
  const { name } = granted;
  const revoke = async () => {
    const body = h("p", null, "Its next request is refused. What it changed can still be undone.");
    if (!(await confirm(`Revoke ${name}?`, body, "Revoke", "danger"))) return;
    await send("DELETE", ["grants", name]);
    toast(`Revoked ${name}.`);
  };
  const onchange = action((event) => send("PUT", ["grants", name], { profile: event.target.value }));
  const detail = `${name}. Let in ${moment(granted.created_at)}, last renewed ${moment(granted.renewed_at)}`;
  const trailing = [
    endpoint.url && granted.resource !== endpoint.url && badge("for another address", "warn"),
    !granted.is_used && badge("no request yet", "warn"),
    profiles({ value: granted.profile, onchange, "aria-label": `The most that ${name} may do` }),
    button("Revoke", revoke, { "aria-label": `Revoke ${name}` }),
  ];
  return row(name, granted.title, detail, trailing, allowed(granted));
}

/** @param {any} endpoint */
function address(endpoint) {
  if (endpoint.mode === "none") {
    const how = ["For ChatGPT or claude.ai, open one with ", command("deskhand start --public-mode MODE"), "."];
    return row("address", "No public address", how);
  }
  const trouble = endpoint.problem ?? (endpoint.tunnel_running === false && (endpoint.last_exit ?? "It is starting."));
  const tunnel = endpoint.tunnel_running ? badge(`${endpoint.mode} runs`, "good") : badge("your own proxy");
  return row("address", endpoint.url ?? "No public address", trouble, trouble ? badge("closed", "bad") : tunnel);
}

/**
 * @param {any} endpoint
 * @param {any[]} grants
 */
export function remote(endpoint, grants) {
  const words = { label: "The code that your browser shows", placeholder: "BCDF-GHJK", submit: "Check code" };
  const how = "Add the address above as a connector. Your browser then shows a code to type here.";
  const open = endpoint.url && !endpoint.problem;
  return card(
    "From elsewhere",
    list([
      address(endpoint),
      open && row("code", "Let a client in", how, prompt(words, decide)),
      ...grants.map((granted) => grant(granted, endpoint)),
    ]),
  );
}
