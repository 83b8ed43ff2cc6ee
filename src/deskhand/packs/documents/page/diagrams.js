// Mermaid diagrams. Mermaid builds markup from text, which this page never does, so it works in an empty frame of its
// own, under the same content-security policy. What it draws is shown as an image, in which nothing runs or loads.

const SCRIPT = "/packs/documents/diagram-frame.js";

/** @type {Promise<(text: string) => Promise<{svg: string, title: string}>> | undefined} */
let drawer;
/** @type {Promise<unknown>} Mermaid draws one at a time. */
let queue = Promise.resolve();

/** @returns {NonNullable<typeof drawer>} */
function start() {
  const frame = Object.assign(document.createElement("iframe"), {
    className: "diagram-frame",
    inert: true,
    title: "Diagrams",
  });
  document.body.append(frame);
  const inner = /** @type {any} */ (frame.contentWindow);
  // A policy belongs to one frame. This one lets markup be parsed there, and no script be made or fetched but ours.
  inner.trustedTypes?.createPolicy("default", {
    createHTML: (/** @type {string} */ markup) => markup,
    createScriptURL: (/** @type {string} */ address) => (address === SCRIPT ? address : null),
  });
  return new Promise((resolve, reject) => {
    const script = Object.assign(inner.document.createElement("script"), { type: "module", src: SCRIPT });
    inner.document.head.append(Object.assign(script, { onload: () => resolve(inner.drawDiagram), onerror: reject }));
  });
}

/**
 * @param {string} text
 * @param {() => boolean} isWanted False once further typing has replaced it.
 */
export function draw(text, isWanted) {
  const drawing = queue.then(async () => {
    if (!isWanted()) return null;
    drawer ??= start();
    const { svg, title } = await (await drawer)(text);
    const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: title });
    await image.decode();
    return image;
  });
  queue = drawing.catch(() => {});
  return drawing;
}
