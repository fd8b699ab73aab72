// A list as CSV, by the rule of output/writers.py: an apostrophe goes before text that a spreadsheet would run.

/** @import { Cell, Column, Row } from "viewer/content.js" */

const FORMULA = /^'*[=+\-@\t\r]/;
const NUMBER = /^[+-]?\d+([.,]\d+)?$/;
const BYTE_ORDER_MARK = "\uFEFF"; // without it, Excel takes UTF-8 for the local encoding

/** @param {Cell} cell */
function field(cell) {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = FORMULA.test(cell) && !NUMBER.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {Row[]} rows @param {Column[]} columns */
export function csv(rows, columns) {
  const lines = [columns.map((column) => column.name), ...rows.map((row) => columns.map((column) => column.of(row)))];
  return BYTE_ORDER_MARK + lines.map((cells) => `${cells.map(field).join(",")}\r\n`).join("");
}
