// What the shell of the page and its pages share.

/**
 * @typedef {object} Page
 * @property {string} name Its place in the address.
 * @property {string} title
 * @property {string} lead
 * @property {string} icon An SVG path on a grid of 24.
 * @property {string} [group] Its heading in the menu: Work, which is the default, Runs or Setup.
 * @property {string[]} topics The events after which it loads again.
 * @property {(data: any) => number | false} [again] The milliseconds after which it loads again with no event.
 * @property {() => Promise<any>} load
 * @property {(data: any) => import("./dom.js").Child} render
 */

export const store = {
  /** @type {any} The daemon's last status. */
  status: null,
  /** Loads the current page's data again. */
  refresh: async () => {},
  /** Draws the page again from the data it has. */
  redraw: () => {},
};
