// The search box, the drop-downs, and a chip for each filter that is on.

import * as address from "viewer/address.js";
import { columnNamed, content } from "viewer/content.js";
import { button, find, make } from "viewer/dom.js";
import { filtersOf, valuesOf } from "viewer/filtering.js";
import { COLUMN as MARK } from "viewer/marks.js";
import { inNaturalOrder, shown } from "viewer/words.js";

/** @import { Row } from "viewer/content.js" */

const MOST_OPTIONS = 500; // a column with more values is searched instead
const MARKS = ["right", "wrong", "missing", ""];

/** @param {Record<string, string | null>} changes @param {"push" | "replace"} step */
const refilter = (changes, step = "push") => address.change({ ...changes, [address.PAGE]: null }, step);

/** @param {string} name @param {Row[]} rows */
function dropDown(name, rows) {
  const column = columnNamed(name);
  const held = () => [...new Set(rows.flatMap((row) => valuesOf(row, column)))].filter(Boolean).sort(inNaturalOrder);
  const values = name === MARK ? MARKS : held();
  const options = values.slice(0, MOST_OPTIONS).map((value) => make("option", {}, shown(value, column) || "none"));
  const select = make("select", { ariaLabel: column.title }, make("option", {}, `${column.title}: all`), ...options);
  select.hidden = values.length === 0 || values.length > MOST_OPTIONS;
  select.onchange = () => refilter({ [name]: values[select.selectedIndex - 1] ?? null });
  /** @param {URLSearchParams} state */
  function show(state) {
    const wanted = state.getAll(name);
    select.selectedIndex = wanted.length === 1 ? values.indexOf(wanted[0]) + 1 : 0;
  }
  return { select, show };
}

/** @param {string} text @param {string[]} keys those that it takes out of the address */
function chip(text, keys) {
  const element = button(`${text} ×`, () => refilter(Object.fromEntries(keys.map((key) => [key, null]))));
  element.ariaLabel = `Remove: ${text}`;
  return element;
}

/** Sets up the controls, and returns what shows a state in them. @param {Row[]} rows */
export function startControls(rows) {
  const form = find("#viewer .controls", HTMLFormElement);
  const search = find("#viewer [type=search]", HTMLInputElement);
  const dropDowns = [...content.filters, ...(content.marking ? [MARK] : [])].map((name) => dropDown(name, rows));
  form.append(...dropDowns.map(({ select }) => select));
  form.onsubmit = (event) => event.preventDefault();
  // Back takes a search away whole, and not letter by letter.
  search.oninput = () =>
    refilter({ [address.SEARCH]: search.value || null }, address.current().has(address.SEARCH) ? "replace" : "push");

  return (/** @type {URLSearchParams} */ state) => {
    const words = state.get(address.SEARCH) ?? "";
    if (search.value !== words) search.value = words; // setting it would end the composing of a Japanese word
    for (const { show } of dropDowns) show(state);
    const chips = filtersOf(state).map(({ key, text }) => chip(text, [key]));
    const thresholds = [...state.keys()].filter(address.isThreshold);
    if (thresholds.length) chips.push(chip("At the slider's threshold", thresholds));
    find("#viewer .chips", HTMLElement).replaceChildren(...chips);
  };
}
