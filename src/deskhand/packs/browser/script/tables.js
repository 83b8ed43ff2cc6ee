// Which column a cell is in, where others span rows or columns.

import { is, parentOf } from "./dom.js";

/** @import { El } from "./dom.js" */

/** @type {(el: El) => boolean} */
export const claimsCell = (el) => /^(cell|gridcell|columnheader|rowheader)$/.test(el.role ?? "");

/** @type {(el: El) => boolean} Whether it is only a wrapper for what its cell holds. */
export function fillsCell(el) {
  if (el.localName !== "p" && el.localName !== "div") return false;
  const around = parentOf(el);
  return around?.childElementCount === 1 && (is(around, "td,th") || claimsCell(around) || fillsCell(around));
}

/** @type {(group: El | undefined) => Map<Element, number>} How many columns just before each cell are taken from above. */
export function overhangs(group) {
  const counts = new Map();
  if (!group?.rows || !group.querySelector(":scope > tr > [rowspan]")) return counts;
  /** @type {number[]} For each column, the row from which it is free. */
  const free = [];
  const drawn = (/** @type {El} */ el) => getComputedStyle(el).display !== "none";
  for (const [row, { cells }] of [...group.rows].filter(drawn).entries()) {
    let column = 0;
    for (const cell of [...cells].filter(drawn)) {
      const from = column;
      while (free[column] > row) column++;
      counts.set(cell, column - from);
      for (let left = cell.colSpan; left > 0; left--) free[column++] = row + (cell.rowSpan || Infinity);
    }
  }
  return counts;
}

/** @type {(row: El, cell: El) => El | undefined} The cell of another row that is in this one's column. */
export function sameColumn(row, cell) {
  const middle = cell.offsetLeft + cell.offsetWidth / cell.colSpan / 2;
  const over = [...row.cells].filter((one) => one.offsetLeft <= middle && middle < one.offsetLeft + one.offsetWidth);
  // A row of one cell is a title. On a narrow screen, cells may be stacked and their headings hidden.
  return over.length === 1 && row.cells.length > 1 ? over[0] : row.cells[cell.cellIndex];
}
