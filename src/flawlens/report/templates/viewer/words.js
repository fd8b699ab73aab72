// Numbers and names as a reader sees them.

/** @import { Cell, Column } from "viewer/content.js" */

const WHOLE = new Intl.NumberFormat("en");
const MEASURED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
// Rounded down, so that a score under the threshold never reads as if it reached it.
const SCORE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, roundingMode: "floor" });
const SHARE = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });

export const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number} value */
export const number = (value) => (Math.abs(value) < 100 ? MEASURED.format(value) : WHOLE.format(Math.round(value)));

/** @param {number} value */
export const score = (value) => SCORE.format(value);

/** @param {number} share */
export const percent = (share) => SHARE.format(share);

/** @param {number} total @param {string} noun */
export const count = (total, noun) => `${number(total)} ${noun}${total === 1 ? "" : "s"}`;

/** @param {string} name */
export const heading = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** @param {Column} column */
export const isScore = (column) => /confidence|score/.test(column.name);

/** @param {Cell} cell @param {Column} column */
export function shown(cell, column) {
  if (cell === null) return "";
  if (typeof cell === "string") return column.words ? cell.replaceAll("_", " ") : cell;
  if (column.ofImage) return String(cell); // the user's own figure, such as a lot number
  return isScore(column) ? score(cell) : number(cell);
}
