// Some rows as a grid of pictures, or as a table.

import * as address from "viewer/address.js";
import { columnNamed, columns, content } from "viewer/content.js";
import { button, make } from "viewer/dom.js";
import { markOf } from "viewer/marks.js";
import { thumbnail } from "viewer/panes.js";
import { isScore, shown } from "viewer/words.js";

/** @import { Column, Row } from "viewer/content.js" */
/** @import { Look } from "viewer/panes.js" */

/** @param {Row} row @param {Look} look */
function opener(row, look) {
  const onclick = () => address.change({ [address.OPEN]: row.id });
  const properties = {
    type: /** @type {const} */ ("button"),
    className: "opener",
    value: row.id,
    ariaLabel: `Open ${row.photo.name}`,
    onclick,
  };
  const verdict = markOf(row)?.verdict;
  const badge = verdict ? [make("span", { className: `badge ${verdict}` }, verdict)] : [];
  return make("button", properties, thumbnail(row, look), ...badge);
}

/** A number needs its heading, and a second class a word. @param {Row} row @param {Column} column */
function captionText(row, column) {
  const value = shown(column.of(row), column);
  if (column.numeric) return `${isScore(column) ? "score" : column.title.toLowerCase()} ${value}`;
  const label = columnNamed("label").of(row);
  return column.name.endsWith("predicted_label") && label !== null && label !== value ? `taken for ${value}` : value;
}

/** @param {Row} row */
function captionLines(row) {
  const filled = content.caption.map(columnNamed).filter((column) => column.of(row) !== null);
  const [first = "", ...rest] = new Set(filled.map((column) => captionText(row, column)));
  const more = rest.filter((text) => !first.endsWith(` ${text}`)); // a new false alarm is a false alarm
  return [make("b", {}, first), ` ${more.join(" · ")}`, make("span", {}, row.photo.name)];
}

/** @param {Row[]} rows @param {Look} look */
export function grid(rows, look) {
  const tiles = rows.map((row) => make("figure", {}, opener(row, look), make("figcaption", {}, ...captionLines(row))));
  return make("div", { className: "tiles" }, ...tiles);
}

/** @param {Column} column @param {string | null} order */
function heading(column, order) {
  const next = order === column.name ? `-${column.name}` : column.name;
  const sort = button(column.title, () => address.change({ [address.SORT]: next, [address.PAGE]: null }));
  sort.value = `sort ${column.name}`;
  const directions = new Map([
    [column.name, "ascending"],
    [`-${column.name}`, "descending"],
  ]);
  return make("th", { className: column.numeric ? "n" : "", ariaSort: directions.get(order ?? "") ?? null }, sort);
}

/** @param {Row[]} rows @param {Look} look @param {string | null} order */
export function table(rows, look, order) {
  const cell = (/** @type {Row} */ row, /** @type {Column} */ column) => {
    return make("td", { className: column.numeric ? "n" : "" }, shown(column.of(row), column));
  };
  const head = make("tr", {}, make("td"), ...columns.map((column) => heading(column, order)));
  const lines = rows.map((row) =>
    make("tr", {}, make("td", {}, opener(row, look)), ...columns.map((column) => cell(row, column))),
  );
  return make(
    "div",
    { className: "scroll" },
    make("table", { className: "listing" }, make("thead", {}, head), make("tbody", {}, ...lines)),
  );
}
