// The marks on labels: kept by the browser, and saved as the file that output/decisions.py describes.

import { content, photos, subjectOf } from "viewer/content.js";
import { download } from "viewer/dom.js";

/** @import { Box, Photo, Row } from "viewer/content.js" */

/**
 * @typedef {object} Mark
 * @property {string} image
 * @property {"right" | "wrong" | "missing"} verdict
 * @property {number} [defect]
 * @property {string} [label]
 * @property {Box} [box]
 * @property {number[][]} [polygons]
 */

export const COLUMN = "label_mark";
const STORE = `flawlens marks ${content.labelsId}`;

/** False where the browser keeps nothing for the page, as in some private windows. */
export let areKept = true;

/** @param {Omit<Mark, "verdict">} mark */
const keyOf = ({ image, defect, box }) => `${defect ?? box ?? ""} ${image}`;

/** @returns {Map<string, Mark>} */
function stored() {
  return new Map(
    JSON.parse(localStorage.getItem(STORE) ?? "[]").map((/** @type {Mark} */ mark) => [keyOf(mark), mark]),
  );
}

/** @type {Map<string, Mark>} */
let marks = new Map();

/** Starts from what is stored, since another tab may have added to it. @param {() => void} edit */
function update(edit) {
  try {
    if (areKept) marks = stored();
  } catch {
    areKept = false;
  }
  edit();
  try {
    if (marks.size) localStorage.setItem(STORE, JSON.stringify([...marks.values()]));
    else localStorage.removeItem(STORE);
  } catch {
    areKept = false;
  }
  dispatchEvent(new Event("marked"));
}

/** What a mark on a row is about: its label, the place of its prediction, or its image. @param {Row} row */
export function targetOf(row) {
  const image = row.photo.name;
  return row.defect === null ? { image, box: subjectOf(row)?.box } : { image, defect: row.defect };
}

/** @param {Row} row */
export const markOf = (row) => (marks.size ? marks.get(keyOf(targetOf(row))) : undefined);

/** @param {Photo} photo */
export const missingIn = (photo) =>
  [...marks.values()].filter((mark) => mark.image === photo.name && mark.verdict === "missing");

export const total = () => marks.size;

/** @param {Mark} mark */
export const put = (mark) => update(() => marks.set(keyOf(mark), mark));

/** @param {Mark} mark */
export const remove = (mark) => update(() => marks.delete(keyOf(mark)));

export function save() {
  const checksums = Object.fromEntries(photos.map((photo) => [photo.name, photo.checksum]));
  const file = { ...content.marksFile, classes: content.trueClasses, marks: [...marks.values()], checksums };
  download("decisions.json", "application/json", JSON.stringify(file, null, 1));
}

/** @param {() => void} listener */
export const onChange = (listener) => addEventListener("marked", listener);

if (content.marking) update(() => {});
addEventListener("beforeunload", (event) => !areKept && marks.size && event.preventDefault());
