// The contrast stretch: grey levels from a black to a white one are spread over the screen's whole range.

import { loaded, make } from "viewer/dom.js";

/** @import { Box, Crop } from "viewer/content.js" */

export const FULL = 255;

const NARROWEST = 12; // grey levels; a greater gain shows only noise
const CLIPPED = 0.002; // of the pixels, at either end
const SAMPLE_SIDE = 192;

/**
 * As a CSS filter, which also works on files whose pixels the page is not allowed to read.
 * @param {number} black
 * @param {number} white
 */
export function stretchFilter(black, white) {
  const middle = Math.max(black + white, NARROWEST) / 2;
  const range = Math.max(white - black, NARROWEST);
  return `brightness(${FULL / 2 / middle}) contrast(${(2 * middle) / range})`;
}

/**
 * The black and the white level of what is in view. Null if the page holds none of its pixels.
 * @param {Crop[]} layers
 * @param {Box} view
 * @returns {Promise<[black: number, white: number] | null>}
 */
export async function levelsIn(layers, [left, top, viewWidth, viewHeight]) {
  const context = make("canvas", { width: SAMPLE_SIDE, height: SAMPLE_SIDE }).getContext("2d");
  if (!context) return null;
  context.scale(SAMPLE_SIDE / viewWidth, SAMPLE_SIDE / viewHeight);
  for (const [source, [x, y, width, height]] of layers) {
    const image = source.startsWith("data:") && (await loaded(source));
    if (image) context.drawImage(image, x - left, y - top, width, height);
  }
  const { data } = context.getImageData(0, 0, SAMPLE_SIDE, SAMPLE_SIDE);
  const isOpaque = (/** @type {number} */ place) => data[place - (place % 4) + 3] === FULL;
  const levels = data.filter((_, place) => place % 4 < 3 && isOpaque(place)).sort();
  const clipped = Math.floor(levels.length * CLIPPED);
  return levels.length ? [levels[clipped], levels[levels.length - 1 - clipped]] : null;
}
