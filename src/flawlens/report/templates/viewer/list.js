// The list: draws what the address asks for, and opens its rows.

import * as address from "viewer/address.js";
import { columns, content, reportThresholds, rows } from "viewer/content.js";
import { startControls } from "viewer/controls.js";
import { csv } from "viewer/csv.js";
import { download, find } from "viewer/dom.js";
import { chosen } from "viewer/filtering.js";
import { rowItem } from "viewer/items.js";
import { grid, table } from "viewer/layouts.js";
import * as lightbox from "viewer/lightbox.js";
import * as marks from "viewer/marks.js";
import { judge } from "viewer/matching.js";
import { legend } from "viewer/panes.js";
import { startSlider, thresholdsOf } from "viewer/slider.js";
import { count, number } from "viewer/words.js";

/** @import { Row } from "viewer/content.js" */

const PAGE_LENGTH = 24;
const MOST_PRINTED = 240;

const part = (/** @type {string} */ name) => find(`#viewer .${name}`, HTMLElement);

/** The rows at the slider's thresholds, kept until it moves. */
let judged = { key: "", rows, thresholds: reportThresholds };
/** Those of them that the filters keep. */
let listed = rows;
/** The state that is drawn, without the open row. @type {string | null} */
let drawnState = null;
let isOpen = false;

/** @param {URLSearchParams} state */
function judgeAt(state) {
  const key = String([...state].filter(([name]) => address.isThreshold(name)));
  if (key === judged.key || !content.slider) return;
  const thresholds = thresholdsOf(content.slider, state);
  judged = { key, thresholds, rows: key ? judge(content.slider, thresholds).rows() : rows };
}

/** Counting from 1. @param {URLSearchParams} state */
function pageOf(state) {
  const last = Math.max(1, Math.ceil(listed.length / PAGE_LENGTH));
  return { last, page: Math.min(Math.max(Math.floor(Number(state.get(address.PAGE))) || 1, 1), last) };
}

/** @param {URLSearchParams} state @param {"screen" | "print"} medium */
function draw(state, medium = "screen") {
  listed = chosen(judged.rows, state);
  const { page, last } = pageOf(state);
  const first = (page - 1) * PAGE_LENGTH;
  const visible = medium === "print" ? listed.slice(0, MOST_PRINTED) : listed.slice(first, first + PAGE_LENGTH);
  const look = { thresholds: judged.thresholds, stretched: state.has(address.STRETCH) };
  const asTable = state.has(address.TABLE);
  part("results").replaceChildren(asTable ? table(visible, look, state.get(address.SORT)) : grid(visible, look));

  const images = new Set(listed.map((row) => row.photo)).size;
  const cut =
    medium === "print" && visible.length < listed.length ? `, of which the first ${visible.length} are printed` : "";
  const inImages = images < listed.length ? `${count(listed.length, "row")} in ` : "";
  part("count").textContent = listed.length ? `${inImages}${count(images, "image")}${cut}` : "No rows match";
  part("layout").textContent = asTable ? "Show as pictures" : "Show as a table";
  part("stretch").ariaPressed = String(look.stretched);
  part("legend").replaceChildren(...legend(part("results")));
  part("paging").hidden = last === 1;
  part("page").textContent = `Page ${number(page)} of ${number(last)}`;
  part("back").ariaDisabled = String(page === 1);
  part("forward").ariaDisabled = String(page === last);
}

/** @param {string | undefined} value of one of the list's buttons */
function focusOn(value) {
  const wanted = [...part("results").querySelectorAll("button")].find((button) => button.value === value);
  (wanted ?? part("count")).focus();
}

/**
 * Next and previous keep to the rows as they are now, even if a mark takes one out of the filter.
 * @param {string} id
 */
function openRow(id) {
  const opened = listed;
  const first = opened.findIndex((row) => row.id === id);
  if (first < 0) return;
  /** @type {lightbox.Sequence} */
  const sequence = {
    length: opened.length,
    item: (place) => rowItem(opened[place], judged.thresholds),
    onStep: (place) => address.change({ [address.OPEN]: opened[place].id }, "replace"),
    onClose: (place) => returnTo(opened[place]),
  };
  isOpen = true;
  lightbox.open(sequence, first);
}

/** The page turns to the row that was seen last. @param {Row} row */
function returnTo(row) {
  const place = listed.indexOf(row);
  const page = place < 0 ? pageOf(address.current()).page : Math.floor(place / PAGE_LENGTH) + 1;
  address.change({ [address.OPEN]: null, [address.PAGE]: page === 1 ? null : String(page) }, "replace");
  focusOn(row.id);
}

/** @param {number} by */
function turnPage(by) {
  const { page, last } = pageOf(address.current());
  if (page + by < 1 || page + by > last) return;
  address.change({ [address.PAGE]: String(page + by) });
  part("actions").scrollIntoView();
}

function reveal() {
  const viewer = find("#viewer", HTMLElement);
  const fold = viewer.closest("details");
  if (fold) fold.open = true;
  part(
    [...address.current().keys()].some(address.isThreshold) && content.slider ? "slider" : "controls",
  ).scrollIntoView();
  part("count").focus({ preventScroll: true });
}

/** Any link of the form #view?… sets the filter. @param {MouseEvent} event */
function follow(event) {
  const hash = (event.target instanceof Element && event.target.closest("a")?.getAttribute("href")) || "";
  if (!address.isView(hash) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  address.go(hash);
  reveal();
}

function startMarks() {
  columns.push({ name: marks.COLUMN, title: "Mark", of: (row) => marks.markOf(row)?.verdict ?? null });
  marks.onChange(() => draw(address.current()));
  if (content.marking !== "regions") return;
  const save = find("#viewer .save-marks", HTMLButtonElement);
  const showTotal = () =>
    Object.assign(save, { textContent: `Save ${count(marks.total(), "mark")}`, disabled: !marks.total() });
  save.onclick = marks.save;
  marks.onChange(showTotal);
  showTotal();
}

export function startList() {
  if (content.marking) startMarks();
  const showers = [startControls(rows), ...(content.slider ? [startSlider(content.slider)] : [])];

  function update() {
    const state = address.changed({ [address.OPEN]: null });
    if (String(state) !== drawnState) {
      drawnState = String(state);
      const focused = document.activeElement;
      judgeAt(state);
      for (const show of showers) show(state);
      draw(state);
      if (focused instanceof HTMLButtonElement && !focused.isConnected) focusOn(focused.value);
      find("#viewer", HTMLElement).classList.toggle("filtered", drawnState !== "");
    }
    const id = address.current().get(address.OPEN);
    if (id !== null && !isOpen) openRow(id);
    if (id === null && isOpen) {
      isOpen = false;
      lightbox.dismiss();
    }
  }

  part("layout").onclick = () => address.toggle(address.TABLE);
  part("stretch").onclick = () => address.toggle(address.STRETCH);
  part("save-list").onclick = () => download(`${content.name}-filtered.csv`, "text/csv", csv(listed, columns));
  part("back").onclick = () => turnPage(-1);
  part("forward").onclick = () => turnPage(1);
  document.addEventListener("click", follow);
  addEventListener("beforeprint", () => drawnState && draw(address.current(), "print"));
  addEventListener("afterprint", () => draw(address.current()));
  address.onChange(update);
  update();
  if (address.isView(location.hash)) reveal();
}
