// Which rows a state asks for, and in what order.

import { isFilter, PER_PART, SEARCH, SELECTION, SORT } from "viewer/address.js";
import { rows as allRows, columnNamed, columns, content } from "viewer/content.js";
import { idOf } from "viewer/matching.js";
import { inNaturalOrder, shown } from "viewer/words.js";

/** @import { Cell, Column, Row } from "viewer/content.js" */
/** @typedef {{ key: string, text: string, keeps: (row: Row) => boolean }} Filter */

/**
 * The endings of a key that make it a bound.
 * @type {Map<string, [string, (cell: number, bound: number) => boolean]>}
 */
const BOUNDS = new Map([
  ["min", ["≥", (cell, bound) => cell >= bound]],
  ["max", ["≤", (cell, bound) => cell <= bound]],
  ["above", [">", (cell, bound) => cell > bound]],
  ["below", ["<", (cell, bound) => cell < bound]],
]);

/**
 * A row's values as the address spells them. An empty cell is an empty value.
 * @param {Row} row
 * @param {Column} column
 */
export function valuesOf(row, column) {
  const text = String(column.of(row) ?? "");
  return column.list ? text.split(" ") : [text];
}

/** The slider makes new rows, so a row is known by its region. @param {Row} row */
const regionOf = (row) => idOf(row.photo, row.defect, row.prediction);

/** @param {string} name @returns {Filter} */
function selection(name) {
  const [text, places] = Object.hasOwn(content.selections, name) ? content.selections[name] : [name, []];
  const regions = new Set(places.map((place) => regionOf(allRows[place])));
  return { key: SELECTION, text, keeps: (row) => regions.has(regionOf(row)) };
}

/** @param {Row[]} rows */
function firstOfEachPart(rows) {
  const seen = new Set();
  return rows.filter(({ photo }) => !seen.has(content.parts[photo.place]) && seen.add(content.parts[photo.place]));
}

/** @param {string} key @param {string[]} values @returns {Filter} */
function filterOf(key, values) {
  if (key === SELECTION) return selection(values[0]);
  if (key === PER_PART) return { key, text: "One row for each part", keeps: () => true };
  const dot = key.lastIndexOf(".");
  const bound = dot > 0 && BOUNDS.get(key.slice(dot + 1));
  if (bound) {
    const [sign, within] = bound;
    const column = columnNamed(key.slice(0, dot));
    const keeps = (/** @type {Row} */ row) =>
      column.of(row) !== null && within(Number(column.of(row)), Number(values[0]));
    return { key, text: `${column.title} ${sign} ${values[0]}`, keeps };
  }
  const column = columnNamed(key);
  const names = values.map((value) => shown(value, column) || "none");
  return {
    key,
    text: `${column.title}: ${names.join(" or ")}`,
    keeps: (row) => valuesOf(row, column).some((value) => values.includes(value)),
  };
}

/** @param {URLSearchParams} state */
export function filtersOf(state) {
  return [...new Set(state.keys())].filter(isFilter).map((key) => filterOf(key, state.getAll(key)));
}

/** @param {string} text */
const plain = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");

/** Cells repeat, so each distinct one is made plain once. @type {Map<Cell, string>} */
const plainCells = new Map();

/** @param {Cell} cell */
function plainCell(cell) {
  let text = plainCells.get(cell);
  if (text === undefined) {
    text = plain(String(cell ?? ""));
    plainCells.set(cell, text);
  }
  return text;
}

/** Every word must be somewhere in the row's text or in its image's data. @param {string} search */
function hasWords(search) {
  const words = plain(search).split(/\s+/).filter(Boolean);
  const searched = columns.filter((column) => column.ofImage || !(column.numeric || column.list));
  return (/** @type {Row} */ row) => {
    return words.every((word) => searched.some((column) => plainCell(column.of(row)).includes(word)));
  };
}

/** Empty cells come last in either direction. @param {Row[]} rows @param {string} order */
function sorted(rows, order) {
  const sign = order.startsWith("-") ? -1 : 1;
  const column = columnNamed(order.replace(/^-/, ""));
  const filled = rows.filter((row) => column.of(row) !== null);
  const empty = rows.filter((row) => column.of(row) === null);
  filled.sort((first, second) => {
    const one = column.of(first);
    const other = column.of(second);
    return sign * (column.numeric ? Number(one) - Number(other) : inNaturalOrder(String(one), String(other)));
  });
  return [...filled, ...empty];
}

/** @param {Row[]} rows @param {URLSearchParams} state */
export function chosen(rows, state) {
  const tests = [...filtersOf(state).map((filter) => filter.keeps), hasWords(state.get(SEARCH) ?? "")];
  const matching = rows.filter((row) => tests.every((keeps) => keeps(row)));
  const kept = state.has(PER_PART) ? firstOfEachPart(matching) : matching;
  const order = state.get(SORT);
  return order ? sorted(kept, order) : kept;
}
