// Opens the pictures that the templates drew: the tiles of galleries, and the points of charts.

import { photos, reportThresholds, rows } from "viewer/content.js";
import { photoItem, plainPane, rowItem } from "viewer/items.js";
import * as lightbox from "viewer/lightbox.js";

/** @import { Box } from "viewer/content.js" */
/** @import { Item } from "viewer/items.js" */
/** @import { Pane } from "viewer/panes.js" */

const OPENS = ".gallery .pair, [data-picture]";

/** The pictures that points lead to, by name. @type {Map<string, string>} */
const linked = new Map(
  [...document.querySelectorAll("script.pictures")].flatMap((one) => Object.entries(JSON.parse(one.textContent ?? ""))),
);

/** @param {Element} crop @returns {Promise<Pane>} */
async function paneOf(crop) {
  const svg = crop.querySelector("svg");
  if (!svg) return plainPane(crop.querySelector("img")?.src ?? "");
  const extent = /** @type {Box} */ (svg.getAttribute("viewBox")?.split(" ").map(Number));
  const lines = [...svg.querySelectorAll("path")].map((path) => /** @type {SVGElement} */ (path.cloneNode()));
  return { extent, layers: [[svg.querySelector("image")?.getAttribute("href") ?? "", extent]], lines };
}

/**
 * As its row of the list if it has one, else as a place in its whole image, else as it is.
 * @param {Element} tile
 * @returns {Promise<Item>}
 */
async function tileItem(tile) {
  const panes = await Promise.all([...tile.querySelectorAll(".crop")].map(paneOf));
  const crop = panes.length === 1 && panes[0].lines.length ? panes[0].layers[0] : null;
  const row = rows[Number(tile.getAttribute("data-row") ?? -1)];
  if (row) return rowItem({ ...row, crop: row.crop ?? crop }, reportThresholds);

  const title = tile.getAttribute("data-image") ?? "";
  const caption = [...(tile.nextElementSibling?.childNodes ?? [])].map((line) => line.textContent?.trim() ?? "");
  /** @type {Item["facts"]} */
  const facts = caption.filter((line) => line && line !== title).map((line) => ["", line]);
  const photo = crop && photos.find(({ name }) => name === title);
  return photo ? { ...(await photoItem(photo, null, crop, reportThresholds)), facts } : { title, facts, panes };
}

/** @param {Element} point @returns {Promise<Item>} */
async function pointItem(point) {
  const title = point.getAttribute("data-picture") ?? "";
  const source = linked.get(title);
  const row = rows.find(({ photo }) => photo.name === title);
  if (row && !source) return rowItem(row, reportThresholds);
  const remark = point.querySelector("title")?.textContent ?? title;
  return { title, facts: remark === title ? [] : [["", remark]], panes: source ? [await plainPane(source)] : [] };
}

/** Next and previous go through the same gallery or chart. @param {Event} event */
function open(event) {
  const opened = event.target instanceof Element && event.target.closest(OPENS);
  if (!opened) return;
  event.preventDefault();
  const others = [...(opened.closest(".gallery, svg")?.querySelectorAll(OPENS) ?? [opened])];
  const itemOf = opened.hasAttribute("data-picture") ? pointItem : tileItem;
  lightbox.open({ length: others.length, item: (place) => itemOf(others[place]) }, others.indexOf(opened));
}

/** A chart is one stop for the Tab key, and the arrows go along its points. */
function linkPoints() {
  for (const chart of document.querySelectorAll("svg.chart")) {
    /** @type {SVGElement[]} */
    const points = Array.from(chart.querySelectorAll("[data-picture]"));
    points.forEach((point, place) => {
      point.tabIndex = place ? -1 : 0;
      point.onkeydown = ({ key }) => {
        if (key === "ArrowLeft") points[place - 1]?.focus();
        if (key === "ArrowRight") points[place + 1]?.focus();
      };
    });
  }
}

export function startGalleries() {
  linkPoints();
  document.addEventListener("click", open);
  document.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && open(event));
  /** @type {NodeListOf<HTMLInputElement>} */
  const toggles = document.querySelectorAll("input.outlines");
  for (const toggle of toggles) {
    toggle.onchange = () => {
      document.body.classList.toggle("plain", !toggle.checked);
      for (const other of toggles) other.checked = toggle.checked;
    };
  }
}
