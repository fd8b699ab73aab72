// Zooming and panning. All panes show the same share of their pictures.

import { find } from "viewer/dom.js";

/** @import { Box } from "viewer/content.js" */

const WHOLE = /** @type {Box} */ ([0, 0, 1, 1]);
const FEWEST_PIXELS = 8; // across the view
const WHEEL_SPEED = 0.002;

const stage = find("#lightbox .stage", HTMLElement);

/** Each pane's whole picture. @type {Box[]} */
let extents = [];
/** What is in view, in shares of that. */
let view = WHOLE;

/** @param {Box} extent @returns {Box} */
function within([x, y, width, height]) {
  return [x + view[0] * width, y + view[1] * height, view[2] * width, view[3] * height];
}

/** From the first picture's coordinates to the screen's. */
const toScreen = () => stage.querySelector("svg")?.getScreenCTM() ?? new DOMMatrix();

/** @param {Box} wanted */
function setView([x, y, width, height]) {
  const inside = (/** @type {number} */ start, /** @type {number} */ side) =>
    Math.min(Math.max(start, -side / 2), 1 - side / 2);
  view = width >= 1 && height >= 1 ? WHOLE : [inside(x, width), inside(y, height), width, height];
  stage.querySelectorAll(".pane").forEach((pane, place) => {
    for (const svg of pane.children) svg.setAttribute("viewBox", within(extents[place]).join(" "));
  });
  stage.style.setProperty("--pixel", `${1 / toScreen().a}px`); // so that names keep their size
  stage.classList.toggle("zoomed", view !== WHOLE);
  hideCoveredNames();
}

/** Where names would overprint, the row's own stays, and then the one that is drawn last. Zooming in parts them. */
function hideCoveredNames() {
  const names = [...stage.querySelectorAll("text:not(.own)"), ...stage.querySelectorAll("text.own")].reverse();
  const places = names.map((name) => name.getBoundingClientRect());
  /** @type {DOMRect[]} */
  const taken = [];
  places.forEach((own, place) => {
    const meets = (/** @type {DOMRect} */ other) =>
      own.left < other.right && other.left < own.right && own.top < other.bottom && other.top < own.bottom;
    const isCovered = taken.some(meets);
    names[place].classList.toggle("covered", isCovered);
    if (!isCovered) taken.push(own);
  });
}

/** @param {Box[]} pictures */
export function reset(pictures) {
  extents = pictures;
  setView(WHOLE);
}

export const isWhole = () => view === WHOLE;

/** In the first picture's coordinates. */
export const inView = () => within(extents[0]);

/** @param {Box | null} box in the first picture's coordinates; null for all of it */
export function showBox(box) {
  if (!box || !extents.length) return setView(WHOLE);
  const [left, top, width, height] = extents[0];
  setView([(box[0] - left) / width, (box[1] - top) / height, box[2] / width, box[3] / height]);
}

/** @param {number} factor @param {[number, number]} fixed the point that stays, in shares of the view */
export function zoom(factor, [across, down] = [0.5, 0.5]) {
  if (!extents.length || (factor > 1 && inView()[2] < FEWEST_PIXELS)) return;
  const [x, y, width, height] = view;
  setView([
    x + across * width * (1 - 1 / factor),
    y + down * height * (1 - 1 / factor),
    width / factor,
    height / factor,
  ]);
}

/** @param {number} across @param {number} down in shares of the view */
export function pan(across, down) {
  const [x, y, width, height] = view;
  setView([x + across * width, y + down * height, width, height]);
}

/** Where the pointer is, in the first picture's coordinates. @param {MouseEvent} event */
export function pointed(event) {
  const own = event.target instanceof Element ? event.target.closest(".pane") : null;
  const shift =
    own && stage.firstElementChild
      ? own.getBoundingClientRect().x - stage.firstElementChild.getBoundingClientRect().x
      : 0;
  return new DOMPoint(event.clientX - shift, event.clientY).matrixTransform(toScreen().inverse());
}

/** @param {MouseEvent} event @returns {[number, number]} */
function shareOfView(event) {
  const { x, y } = pointed(event);
  const [left, top, width, height] = inView();
  return [(x - left) / width, (y - top) / height];
}

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (extents.length) zoom(Math.exp(-event.deltaY * WHEEL_SPEED), shareOfView(event));
});
stage.addEventListener("dblclick", (event) => extents.length && zoom(2, shareOfView(event)));
stage.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1 || isWhole() || stage.classList.contains("drawing")) return;
  const [, , width, height] = inView();
  pan(-event.movementX / toScreen().a / width, -event.movementY / toScreen().a / height);
});
