// What report/viewer.py put in the page, unpacked. A page with no list has no rows and no photos.

import { heading } from "viewer/words.js";

/** @typedef {[x: number, y: number, width: number, height: number]} Box */
/** @typedef {string | number | null} Cell */
/** @typedef {{ label: string, box: Box, score: number | null, polygons: number[][], crowd: boolean }} Outline */
/** @typedef {[source: string, window: Box]} Crop */
/** @typedef {{ rest: number | null, own: Map<string, number> }} Thresholds */

/**
 * @typedef {object} Photo
 * @property {number} sample
 * @property {number} place among the page's photos
 * @property {string} name
 * @property {number} width 0 if only its file can tell
 * @property {number} height
 * @property {Outline[]} truth
 * @property {Outline[]} predictions
 * @property {Outline[]} earlier an older model's predictions
 * @property {string} [source]
 * @property {string} [overlay]
 * @property {string} [folder]
 * @property {string} [file]
 * @property {string} [checksum]
 */

/**
 * @typedef {object} Row
 * @property {string} id
 * @property {Photo} photo
 * @property {number | null} defect its place in the photo's list; likewise the next two
 * @property {number | null} prediction
 * @property {number | null} earlier
 * @property {string | null} suggested
 * @property {Crop | null} crop
 * @property {Cell[]} cells
 */

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {string} title
 * @property {(row: Row) => Cell} of
 * @property {boolean} [numeric]
 * @property {boolean} [words] it holds our own words
 * @property {boolean} [list] it holds several values, with spaces between them
 * @property {boolean} [ofImage]
 */

/** @typedef {[label: number, box: Box, score: number | null, polygons: number[][], crowd: number]} PackedOutline */
/** @typedef {"truth" | "predictions" | "earlier"} Side */
/** @typedef {Omit<Photo, Side> & Partial<Record<Side, PackedOutline[]>>} PackedPhoto */

/**
 * @typedef {object} PackedColumn
 * @property {string} name
 * @property {string | null} title
 * @property {boolean} words
 * @property {boolean} list
 * @property {string[]} [values] of a column of text, whose cells are then places among them
 * @property {(number | null)[]} cells
 */

/**
 * @typedef {object} Content
 * @property {string} name
 * @property {PackedColumn[]} columns
 * @property {PackedColumn[]} imageColumns
 * @property {[number, number | null, number | null, number | null, string | null][]} links
 * @property {(Crop | null)[]} crops
 * @property {PackedPhoto[]} photos
 * @property {number[]} parts of each photo
 * @property {Record<string, [text: string, rows: number[]]>} selections
 * @property {string[]} classes
 * @property {string[]} trueClasses
 * @property {string[]} filters
 * @property {string[]} caption
 * @property {{ rest: number | null, own: Record<string, number> } | null} thresholds
 * @property {"regions" | "images" | null} marking
 * @property {object} marksFile
 * @property {string} labelsId tells these labels from others
 * @property {import("viewer/matching.js").Slider | null} slider
 */

const NO_LIST = '{"columns": [], "imageColumns": [], "links": [], "photos": []}';

/** @type {Content} */
export const content = JSON.parse(document.querySelector("#viewer-content")?.textContent ?? NO_LIST);

/** @param {PackedOutline[]} packed @returns {Outline[]} */
function outlines(packed = []) {
  return packed.map(([label, box, score, polygons, crowd]) => {
    return { label: content.classes[label], box, score, polygons, crowd: crowd === 1 };
  });
}

/** @param {PackedColumn} column @param {number} place */
function cell({ values, cells }, place) {
  const packed = cells[place];
  return values && packed !== null ? values[packed] : packed;
}

/** @param {PackedColumn} column */
function described({ name, title, words, list, values }) {
  return { name, title: title ?? heading(name), words, list, numeric: !values };
}

/** @type {Photo[]} */
export const photos = content.photos.map((photo, place) => ({
  ...photo,
  place,
  truth: outlines(photo.truth),
  predictions: outlines(photo.predictions),
  earlier: outlines(photo.earlier),
}));

const photoOfSample = new Map(photos.map((photo) => [photo.sample, photo]));

/** @type {Row[]} */
export const rows = content.links.map(([sample, defect, prediction, earlier, suggested], place) => ({
  id: String(place),
  photo: /** @type {Photo} */ (photoOfSample.get(sample)),
  defect,
  prediction,
  earlier,
  suggested,
  crop: content.crops[place],
  cells: content.columns.map((column) => cell(column, place)),
}));

/** @type {Column[]} */
export const columns = [
  { name: "image", title: "Image", of: (row) => row.photo.name },
  ...content.columns.map((column, place) => ({
    ...described(column),
    of: (/** @type {Row} */ row) => row.cells[place],
  })),
  ...content.imageColumns.map((column) => ({
    ...described(column),
    ofImage: true,
    of: (/** @type {Row} */ row) => cell(column, row.photo.place),
  })),
];

/**
 * A column without a value is left out of the page, so a link may name one that is not here.
 * @param {string} name
 * @returns {Column}
 */
export function columnNamed(name) {
  return columns.find((column) => column.name === name) ?? { name, title: heading(name), of: () => null };
}

/** Those at which the report was made. @type {Thresholds} */
export const reportThresholds = content.thresholds
  ? { rest: content.thresholds.rest, own: new Map(Object.entries(content.thresholds.own)) }
  : { rest: -Infinity, own: new Map() };

/** @param {Outline} prediction @param {Thresholds} thresholds */
export function isKept({ label, score }, { rest, own }) {
  return score === null || score >= (own.get(label) ?? rest ?? Infinity);
}

/** The region that a row is about, if it is not about its whole image. @param {Row} row */
export function subjectOf({ photo, defect, prediction, earlier }) {
  if (defect !== null) return photo.truth[defect];
  if (prediction !== null) return photo.predictions[prediction];
  return earlier === null ? null : photo.earlier[earlier];
}
