// What the lightbox shows of a row, of a gallery's tile, or of a chart's point.

import { columns, subjectOf } from "viewer/content.js";
import { loaded, shape } from "viewer/dom.js";
import { COLUMN as MARK } from "viewer/marks.js";
import { closeUp, linesOf, original } from "viewer/panes.js";
import { shown } from "viewer/words.js";

/** @import { Box, Cell, Crop, Photo, Row, Thresholds } from "viewer/content.js" */
/** @import { Pane } from "viewer/panes.js" */

/**
 * @typedef {object} Item
 * @property {string} title
 * @property {[title: string, text: string][]} facts
 * @property {Pane[]} panes
 * @property {Box | null} [focus] the close-up
 * @property {boolean} [cropOnly]
 * @property {string} [note] where the pixels come from
 * @property {Row} [row]
 */

/**
 * The pictures in the page, the sharpest last.
 * @param {Photo} photo
 * @param {Crop | null} crop
 * @param {number} wholeWidth
 */
async function embeddedLayers(photo, crop, wholeWidth) {
  /** @type {Crop[]} */
  const layers = photo.source ? [[photo.source, [0, 0, photo.width, photo.height]]] : [];
  if (!crop) return layers;
  const [source, [, , width]] = crop;
  const isSharper = (await widthOf(source)) / width > wholeWidth / photo.width;
  return isSharper ? [...layers, crop] : layers;
}

/** @param {string | undefined} source */
const widthOf = async (source) => (source && (await loaded(source))?.naturalWidth) || 0;

/**
 * The sharpest pixels within reach. The page's own come first, since a file may have been replaced.
 * @param {Photo} photo
 * @param {Crop | null} crop
 * @returns {Promise<{ extent: Box, layers: Crop[], note: string, cropOnly?: boolean }>}
 */
async function pixelsOf(photo, crop) {
  const embeddedWidth = await widthOf(photo.source);
  const layers = await embeddedLayers(photo, crop, embeddedWidth);
  /** @type {Box} */
  const extent = [0, 0, photo.width || 1, photo.height || 1];
  if (embeddedWidth === extent[2]) return { extent, layers, note: "" };

  const file = await original(photo);
  if (file) {
    /** @type {Box} */
    const whole = [0, 0, file.naturalWidth, file.naturalHeight];
    return { extent: whole, layers: [...layers, [file.src, whole]], note: "Shown from its file, as that is now." };
  }
  const held = (photo.source && "a reduced copy") || (crop && "only a crop") || "no picture";
  const note = `This page holds ${held}, and cannot show the image's own file.`;
  return { extent, layers, note, cropOnly: Boolean(crop && !photo.source) };
}

/** A ring that leads the eye to a close-up. @param {Box} focus */
function ring([x, y, width, height]) {
  return shape("circle", { class: "ring", cx: x + width / 2, cy: y + height / 2, r: Math.max(width, height) * 0.7 });
}

/**
 * @param {Photo} photo
 * @param {Row | null} row
 * @param {Crop | null} crop
 * @param {Thresholds} thresholds
 * @returns {Promise<Item>}
 */
export async function photoItem(photo, row, crop, thresholds) {
  const { extent, layers, note, cropOnly } = await pixelsOf(photo, crop);
  const subject = row && subjectOf(row);
  const focus = subject ? closeUp(subject.box, photo) : (crop?.[1] ?? null);
  const isSmall = focus && Math.max(focus[2], focus[3]) < Math.min(photo.width, photo.height) / 2;
  const lines = [...(isSmall ? [ring(focus)] : []), ...linesOf(photo, row, thresholds, "whole")];
  /** @type {Pane[]} */
  const panes = [{ extent, layers, lines }];
  if (photo.overlay) panes.push({ extent, layers: [[photo.overlay, extent]], lines: [] });
  return { title: photo.name, facts: [], panes, focus, cropOnly, note };
}

/** @param {Row} row @param {Thresholds} thresholds @returns {Promise<Item>} */
export async function rowItem(row, thresholds) {
  const saysSomething = (/** @type {Cell} */ cell) => cell !== null && cell !== row.photo.name;
  const filled = columns.filter((column) => column.name !== MARK && saysSomething(column.of(row)));
  const facts = filled.map((column) => /** @type {[string, string]} */ ([column.title, shown(column.of(row), column)]));
  return { ...(await photoItem(row.photo, row, row.crop, thresholds)), facts, row };
}

/** @param {string} source @returns {Promise<Pane>} */
export async function plainPane(source) {
  const image = await loaded(source);
  const extent = /** @type {Box} */ ([0, 0, image?.naturalWidth ?? 1, image?.naturalHeight ?? 1]);
  return { extent, layers: [[source, extent]], lines: [] };
}
