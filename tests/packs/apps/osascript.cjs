// Stands for `osascript -l JavaScript - ARGUMENT`: it runs the script from standard input against apps kept in a file.
// As in JXA, a property is a specifier that is called to be read, and a list's property is that of all its items.
const fs = require("node:fs");
const net = require("node:net");
const vm = require("node:vm");

const DATE = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;
const dated = (key, value) => (/date|^\d+$/i.test(key) && DATE.test(value) ? new Date(value) : value);
let world;
const TARGET = Symbol("target");
const isDate = (value) => Object.prototype.toString.call(value) === "[object Date]";

function fail(number, text) {
  throw Object.assign(new Error(text), { number });
}

function holds(item, test) {
  return Object.entries(test).every(([key, wanted]) => {
    if (key === "_and") return wanted.every((inner) => holds(item, inner));
    if (key === "_or") return wanted.some((inner) => holds(item, inner));
    const value = item[key];
    if (typeof wanted !== "object") return value === wanted;
    const [[operator, operand]] = Object.entries(wanted);
    const tests = {
      _contains: () => (value ?? "").toLowerCase().includes(operand.toLowerCase()),
      _lessThan: () => value < operand,
      _greaterThanEquals: () => value >= operand,
    };
    return tests[operator]();
  });
}

function specifier(get, name) {
  const items = () => (Array.isArray(get()) ? get() : fail(-1708, "Message not understood."));
  const one = (find) => specifier(() => find() ?? fail(-1728, "Can't get object."));
  const wrap = (value) => (value && typeof value === "object" && !isDate(value) ? specifier(() => value) : value);
  const lists = {
    whose: (test) => (name === "messages" ? fail(-1712, "Mail froze.") : specifier(() => items().filter((item) => holds(item, test)))),
    byId: (id) => one(() => items().find((item) => item.id === id)),
    byName: (wanted) => one(() => items().find((item) => item.name === wanted)),
    push: (made) => items().push(made[TARGET]),
  };
  const property = (item, key) => (key in item ? item[key] : fail(-1728, `Can't get ${key}.`));
  return new Proxy(() => {}, {
    apply: () => (Array.isArray(get()) ? get().map((value) => (Array.isArray(value) ? value : wrap(value))) : wrap(get())),
    get(_, key) {
      if (key === TARGET) return get();
      if (key === "length") return items().length;
      if (key in lists) return lists[key];
      if (/^\d+$/.test(key)) return one(() => items()[key]);
      if (key === "attachments") return specifier(() => world.attaching);
      return specifier(() => (Array.isArray(get()) ? get().map((item) => property(item, key)) : property(get(), key)), key);
    },
    set(_, key, value) {
      const changed = { ...get(), [key]: value };
      if (changed.startDate > changed.endDate) fail(-10025, "The start date must be before the end date.");
      if (world.fault !== "forgetful") get()[key] = value;
      return true;
    },
  });
}

const made = (item) => specifier(() => item);
const newId = (prefix) => `${prefix}${++world.count}`;
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'", "&nbsp;": "\u00a0", "&amp;": "&" };

function application(id) {
  const app = world.apps[id];
  const inside = (list, key) => (list ?? []).flatMap((holder) => holder[key] ?? []);
  const all = { folders: inside(app.accounts, "folders"), reminders: inside(app.lists, "reminders") };
  const usual = (account) => ({ ...account, defaultFolder: account.folders?.[0] });
  const root = { ...app, ...all, notes: inside(all.folders, "notes"), defaultList: app.lists?.[0] };
  Object.assign(root, { accounts: app.accounts?.map(usual), defaultAccount: app.accounts?.[0], outgoingMessages: [] });
  const commands = {
    running: () => true,
    show: (item) => world.shown.push(item[TARGET].id ?? item[TARGET].uid),
    open: (item) => (app.documents ? app.documents.push({ path: item }) : commands.show(item)),
    reveal(item) {
      if (app.panes) app.currentPane = item[TARGET];
      else app.selection = [{ url: `file://${item.split("/").map(encodeURIComponent).join("/")}` }];
    },
    send: () => world.sent++,
    Event(given) {
      const unset = { recurrence: null, excludedDates: [], location: null, description: null };
      return made({ uid: newId("EVENT-"), ...unset, ...given, ...(world.fault === "forgetful" && { summary: "" }) });
    },
    Reminder: (given) => made({ id: newId("reminder://"), completed: false, dueDate: given.alldayDueDate ?? null, ...given }),
    Note({ body }) {
      const bare = body.replaceAll("</div>", "\n").replace(/<[^>]*>/g, "");
      const plaintext = bare.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity]);
      return made({ id: newId("note://"), name: plaintext.split("\n")[0], plaintext, body, modificationDate: new Date(), passwordProtected: false });
    },
    OutgoingMessage: (given) => made({ ...given, toRecipients: [], ccRecipients: [] }),
    ToRecipient: made,
    CcRecipient: made,
    Attachment: ({ fileName }) => made({ name: fileName.split("/").pop() }),
    save(message) {
      const facts = { id: ++world.count, dateReceived: null, readStatus: true, mailAttachments: world.attaching.splice(0) };
      const content = `${message[TARGET].content}\n\n${app.signatures[0].content}`;
      app.draftsMailbox.messages.unshift({ ...message[TARGET], ...facts, content });
    },
  };
  return new Proxy({}, { get: (_, key) => commands[key] ?? made(root)[key] });
}

function answer(file, argument, script) {
  world = JSON.parse(fs.readFileSync(file, "utf8"), dated);
  try {
    if (world.fault === "denied") fail(-1743, "Not authorized to send Apple events.");
    const context = vm.createContext({ Application: application, Path: String, delay() {} });
    vm.runInContext(script, context);
    const count = world.count;
    const result = context.run([argument]);
    fs.writeFileSync(file, JSON.stringify(world));
    if (world.fault === "late" && world.count > count) fail(-1712, "AppleEvent timed out.");
    return `0\n${result}\n`;
  } catch (error) {
    return `1\nexecution error: Error: ${error.message} (${error.number ?? -2700})\n`;
  }
}

// Node takes long to start, so one serves many calls. A call is three texts, each ended by NUL. Its answer is the exit
// code on a line, then the output.
const server = net.createServer((connection) => {
  let call = "";
  connection.setEncoding("utf8").on("data", (piece) => {
    call += piece;
    const texts = call.split("\0");
    if (texts.length > 3) connection.end(answer(...texts));
  });
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
