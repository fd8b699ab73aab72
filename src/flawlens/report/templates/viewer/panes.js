// An image with its outlines, as two SVGs with one view: the pixels, and the lines that lie over them.

import { isKept, subjectOf } from "viewer/content.js";
import { loaded, make, shape } from "viewer/dom.js";
import { levelsIn, stretchFilter } from "viewer/levels.js";
import { score } from "viewer/words.js";

/** @import { Box, Crop, Outline, Photo, Row, Thresholds } from "viewer/content.js" */
/** @typedef {{ extent: Box, layers: Crop[], lines: SVGElement[] }} Pane */
/** @typedef {{ thresholds: Thresholds, stretched: boolean }} Look */

const MARGIN = 1.5; // a close-up's side over its region's
const SMALLEST_SIDE = 48;
const MOST_UNDER_THRESHOLD = 12; // drawn in one image

/** What each kind of line means. */
const LEGEND = {
  truth: "labelled defect",
  predicted: "kept prediction",
  dropped: "under the threshold",
  earlier: "old model",
  added: "marked as missing",
};

/** The image's own file, if it is within reach and still has its size. @param {Photo} photo */
export async function original(photo) {
  if (!photo.folder || location.protocol !== "file:") return null;
  const path = `${photo.folder}/${photo.file ?? photo.name}`;
  const image = await loaded(path.split("/").map(encodeURIComponent).join("/"));
  const fits = image && (!photo.width || (image.naturalWidth === photo.width && image.naturalHeight === photo.height));
  return fits ? image : null;
}

/**
 * A square with the box in its middle, moved or cut to lie within the image.
 * @param {Box} box
 * @param {Photo} photo
 * @returns {Box}
 */
export function closeUp([left, top, boxWidth, boxHeight], photo) {
  const side = Math.max(SMALLEST_SIDE, MARGIN * Math.max(boxWidth, boxHeight));
  const width = Math.min(side, photo.width);
  const height = Math.min(side, photo.height);
  const x = Math.min(Math.max(left + (boxWidth - width) / 2, 0), photo.width - width);
  const y = Math.min(Math.max(top + (boxHeight - height) / 2, 0), photo.height - height);
  return [x, y, width, height];
}

/** @param {Pick<Outline, "box" | "polygons">} outline @param {string} kind */
export function line({ box: [x, y, width, height], polygons }, kind) {
  const path = polygons.length
    ? polygons.map((points) => `M${points.join(" ")}z`).join("")
    : `M${x} ${y}h${width}v${height}h${-width}z`;
  return shape("path", { class: kind, d: path });
}

/**
 * A label's name stands above it and a prediction's below, so that the two do not overprint.
 * @param {Outline} outline
 * @param {string} kind
 * @param {Photo} photo
 */
function name({ label, score: value, box: [x, y, width, height] }, kind, photo) {
  const onTheRight = x > photo.width * 0.7;
  const place = { x: onTheRight ? x + width : x, "text-anchor": onTheRight ? "end" : "start" };
  const level = kind.includes("truth")
    ? { y, dy: "-.4em" }
    : { y: y + height, dy: kind.includes("earlier") ? "2.3em" : "1.1em" };
  return shape("text", { class: kind, ...place, ...level }, value === null ? label : `${label} ${score(value)}`);
}

/**
 * The lines of a photo. Those of the row are bold. In a close-up, only its own prediction under the threshold is
 * drawn.
 * @param {Photo} photo
 * @param {Row | null} row
 * @param {Thresholds} thresholds
 * @param {"close-up" | "whole"} use
 */
export function linesOf(photo, row, thresholds, use) {
  const own = [row && subjectOf(row), photo.predictions[row?.prediction ?? -1]];
  const dropped = photo.predictions.filter((prediction) => !isKept(prediction, thresholds));
  dropped.sort((first, second) => Number(first.score) - Number(second.score));
  const most = use === "whole" ? MOST_UNDER_THRESHOLD : 0;
  const kinds = {
    dropped: dropped.filter((prediction, place) => place >= dropped.length - most || own.includes(prediction)),
    earlier: photo.earlier,
    truth: photo.truth,
    predicted: photo.predictions.filter((prediction) => isKept(prediction, thresholds)),
  };
  return Object.entries(kinds).flatMap(([kind, outlines]) =>
    outlines.flatMap((outline) => {
      const isOwn = own.includes(outline);
      const classes = `${kind} ${isOwn ? "own" : "other"}`;
      return use === "whole" ? [line(outline, classes), name(outline, classes, photo)] : [line(outline, classes)];
    }),
  );
}

/** @param {Crop} layer */
function picture([href, [x, y, width, height]]) {
  return shape("image", { href, x, y, width, height, preserveAspectRatio: "none" });
}

/** @param {Pane} pane */
export function drawn({ extent, layers, lines }) {
  const viewBox = extent.join(" ");
  const pixels = shape("svg", { class: "pixels", viewBox }, ...layers.map(picture));
  return make("div", { className: "pane" }, pixels, shape("svg", { class: "lines", viewBox }, ...lines));
}

/**
 * The small picture of a row. Its file is asked for only if the page holds nothing.
 * @param {Row} row
 * @param {Look} look
 */
export function thumbnail(row, { thresholds, stretched }) {
  const { photo, crop } = row;
  const subject = subjectOf(row);
  const holder = make("span", { className: "thumbnail" });
  const lines = linesOf(photo, row, thresholds, "close-up");

  /** @param {Box} extent @param {Crop[]} layers */
  async function show(extent, layers) {
    holder.replaceChildren(drawn({ extent, layers, lines }));
    const levels = stretched && (await levelsIn(layers, extent));
    if (levels) holder.style.setProperty("--stretch", stretchFilter(...levels));
  }

  /** @param {string | undefined} source @param {Box} whole */
  const showWithin = (source, whole) =>
    show(subject ? closeUp(subject.box, photo) : whole, source ? [[source, whole]] : []);

  if (crop) show(crop[1], [crop]);
  else showWithin(photo.source, [0, 0, photo.width, photo.height]);
  if (!crop && !photo.source) {
    original(photo).then((file) => file && showWithin(file.src, [0, 0, file.naturalWidth, file.naturalHeight]));
  }
  return holder;
}

/** The keys of the kinds of line within an element. @param {Element} within */
export function legend(within) {
  return Object.entries(LEGEND)
    .filter(([kind]) => within.querySelector(`path.${kind}:not([d=""])`))
    .map(([kind, meaning]) =>
      make("span", { className: "meaning" }, make("span", { className: `key ${kind}` }), meaning),
    );
}
