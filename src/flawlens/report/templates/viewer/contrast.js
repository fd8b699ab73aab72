// The lightbox's sliders for the black and the white level.

import { find } from "viewer/dom.js";
import { FULL, stretchFilter } from "viewer/levels.js";

const black = find("#lightbox [name=black]", HTMLInputElement);
const white = find("#lightbox [name=white]", HTMLInputElement);

function apply() {
  const filter = stretchFilter(black.valueAsNumber, white.valueAsNumber);
  find("#lightbox .stage", HTMLElement).style.setProperty("--stretch", filter);
}

/** @param {[black: number, white: number] | null} levels null for no stretch */
export function setLevels(levels) {
  [black.valueAsNumber, white.valueAsNumber] = levels ?? [0, FULL];
  apply();
}

black.oninput = apply;
white.oninput = apply;
