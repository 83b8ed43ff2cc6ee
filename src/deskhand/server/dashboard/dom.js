// Pages describe what they show, and `patch` changes only what differs, so a live update keeps focus, typing and
// scrolling. Text only ever becomes a text node: nothing here parses markup.

/**
 * @typedef {{tag: string, props: Record<string, any>, children: (View | string)[]}} View
 * @typedef {View | string | number | false | null | undefined | Child[]} Child
 */

const SVG = "http://www.w3.org/2000/svg";
/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * @param {string} selector A tag and its classes, such as `div.card.wide`.
 * @param {Record<string, any> | null} [props] Attributes, `onevent` handlers, `style` properties, and a `key`.
 *   A field's `value` is set when it changes, and its `text` whenever the field holds anything else.
 * @param {Child[]} children
 * @returns {View}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

/**
 * @param {Child} child
 * @returns {(View | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * @param {Element} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const kind = kindOf(shown.get(node) ?? "");
    spare.set(kind, spare.get(kind) ?? []);
    spare.get(kind)?.push(node);
  }
  const nodes = flatten(content).map((view) => update(spare.get(kindOf(view))?.shift() ?? create(parent, view), view));
  // Moving a node would take its focus away. So the others are removed first, and move around the one that has it.
  const gone = [...spare.values()].flat();
  const focused = gone.find((node) => node instanceof Element && node.matches(":focus-visible, :has(:focus-visible)"));
  const place = focused ? [...parent.childNodes].indexOf(focused) : -1;
  for (const node of gone) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (focused) keepPlace(parent, nodes[place] ?? nodes.at(-1));
}

/**
 * The keyboard stays where its control was, but on no other control: a second Enter must not press that one.
 * @param {Element} parent
 * @param {ChildNode | undefined} successor
 */
function keepPlace(parent, successor) {
  const holder = successor instanceof HTMLElement && successor.tabIndex < 0 && !successor.matches(":disabled");
  const target = /** @type {HTMLElement} */ (holder ? successor : parent);
  if (!target.hasAttribute("tabindex")) {
    target.tabIndex = -1;
    target.addEventListener("blur", () => target.removeAttribute("tabindex"), { once: true });
  }
  target.focus({ preventScroll: true });
}

/** @param {View | string} view */
function kindOf(view) {
  return typeof view === "string" ? "" : `${view.tag} ${view.props.key ?? view.props.class?.split(" ")[0]}`;
}

/**
 * @param {Element} parent
 * @param {View | string} view
 */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode(view);
  const drawn = view.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/**
 * @param {any} node
 * @param {View | string} view
 * @returns {ChildNode}
 */
function update(node, view) {
  if (typeof view === "string") {
    if (node.data !== view) node.data = view;
    return node;
  }
  const before = shown.get(node)?.props ?? {};
  shown.set(node, view);
  const follows = view.props["data-follows"] && node.scrollHeight - node.scrollTop - node.clientHeight < 4;
  patch(node, view.children);
  if (follows) queueMicrotask(() => (node.scrollTop = node.scrollHeight));
  for (const name of new Set([...Object.keys(before), ...Object.keys(view.props)])) {
    const value = view.props[name];
    if (name === "text" && value !== undefined && node.value !== value) node.value = value;
    if (name === "key" || name === "text" || value === before[name]) continue;
    if (name.startsWith("on") || name === "value" || name === "checked") node[name] = value ?? null;
    else if (name === "style") Object.assign(node.style, value);
    else if (value === false || value === null || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
