// The contrast stretch: grey levels from `black` to `white` are spread over the screen's whole range.

import { find, make } from "viewer/dom.js";
import { loaded } from "viewer/panes.js";

/** @import { Box } from "viewer/content.js" */
/** @import { Pane } from "viewer/panes.js" */

const FULL = 255;
const NARROWEST = 8; // grey levels; a greater gain shows only noise
const CLIPPED = 0.002; // of the pixels, at either end
const SAMPLE_SIDE = 256;

const black = find("#lightbox [name=black]", HTMLInputElement);
const white = find("#lightbox [name=white]", HTMLInputElement);

// As a CSS filter, which also works on files whose pixels the page is not allowed to read.
function apply() {
  const middle = Math.max(black.valueAsNumber + white.valueAsNumber, NARROWEST) / 2;
  const range = Math.max(white.valueAsNumber - black.valueAsNumber, NARROWEST);
  const filter = `brightness(${FULL / 2 / middle}) contrast(${(2 * middle) / range})`;
  find("#lightbox .stage", HTMLElement).style.setProperty("--stretch", filter);
}

/** @param {number} darkest @param {number} brightest */
export function setLevels(darkest = 0, brightest = FULL) {
  black.valueAsNumber = darkest;
  white.valueAsNumber = brightest;
  apply();
}

/** Stretches what is in view. False if the page holds none of its pixels. @param {Pane} pane @param {Box} view */
export async function stretch(pane, [left, top, viewWidth, viewHeight]) {
  const context = make("canvas", { width: SAMPLE_SIDE, height: SAMPLE_SIDE }).getContext("2d");
  if (!context) return false;
  context.scale(SAMPLE_SIDE / viewWidth, SAMPLE_SIDE / viewHeight);
  for (const [source, [x, y, width, height]] of pane.layers) {
    const image = source.startsWith("data:") && (await loaded(source));
    if (image) context.drawImage(image, x - left, y - top, width, height);
  }
  const { data } = context.getImageData(0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
  const isOpaque = (/** @type {number} */ place) => data[place - (place % 4) + 3] === FULL;
  const levels = data.filter((_, place) => place % 4 < 3 && isOpaque(place)).sort();
  const clipped = Math.floor(levels.length * CLIPPED);
  setLevels(levels.at(clipped), levels.at(-1 - clipped));
  return levels.length > 0;
}

black.oninput = apply;
white.oninput = apply;
