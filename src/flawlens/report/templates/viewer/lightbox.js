// The dialog that shows one picture large, and its keys.

import { setLevels } from "viewer/contrast.js";
import { find, make } from "viewer/dom.js";
import { levelsIn } from "viewer/levels.js";
import { addView, isDrawing, mark, setDrawing, showMarks } from "viewer/marking.js";
import { drawn, legend } from "viewer/panes.js";
import { number } from "viewer/words.js";
import * as zoom from "viewer/zoom.js";

/** @import { Item } from "viewer/items.js" */

/**
 * @typedef {object} Sequence
 * @property {number} length
 * @property {(place: number) => Promise<Item>} item
 * @property {(place: number) => void} [onStep]
 * @property {(place: number) => void} [onClose]
 */

const ZOOM_STEP = 1.5;
const PAN_STEP = 0.15; // of the view

const dialog = find("#lightbox", HTMLDialogElement);
const stage = find("#lightbox .stage", HTMLElement);
const part = (/** @type {string} */ name) => find(`#lightbox .${name}`, HTMLElement);

/** @type {Sequence | null} */
let sequence = null;
let place = 0;
/** @type {Item | null} */
let item = null;
/** These hold from one picture to the next. */
const switches = { close: false, stretch: false, hide: false };
/** Keys act in the order in which they were pressed, each after the picture before it has loaded. */
let queue = Promise.resolve();

/** @param {() => unknown} action */
function inTurn(action) {
  // A key that still waits when the picture closes would act on another row than was meant.
  const meant = sequence;
  queue = queue.then(() => meant && sequence === meant && action()).then(() => {}, reportError);
}

async function applySwitches() {
  for (const [name, isOn] of Object.entries(switches))
    find(`#lightbox [value=${name}]`, HTMLElement).ariaPressed = String(isOn);
  stage.classList.toggle("bare", switches.hide);
  part("note").textContent = item?.note ?? "";
  const stretched = switches.stretch && item?.panes.at(0);
  const levels = stretched ? await levelsIn(stretched.layers, zoom.inView()) : null;
  setLevels(levels);
  if (stretched && !levels) part("note").append(" Set Black and White by hand.");
}

/** @param {keyof typeof switches} name */
function toggle(name) {
  switches[name] = name === "close" ? zoom.isWhole() : !switches[name];
  if (name === "close") zoom.showBox(switches.close ? (item?.focus ?? null) : null);
  return applySwitches();
}

/** @param {number} wanted */
async function show(wanted) {
  const shown = sequence;
  if (!shown) return;
  place = wanted;
  item = await shown.item(place);
  if (sequence !== shown) return; // it was closed meanwhile
  const panes = item.panes.map(drawn);
  stage.replaceChildren(...panes);
  part("title").textContent = item.title;
  part("place").textContent = `${number(place + 1)} of ${number(shown.length)}`;
  part("facts").replaceChildren(
    ...item.facts.map(([title, text]) => make("div", {}, make("dt", {}, title), make("dd", {}, text))),
  );
  find("#lightbox [value=close]", HTMLElement).hidden = !item.focus;
  if (!dialog.open) {
    dialog.showModal();
    stage.focus();
  }
  zoom.reset(item.panes.map((pane) => pane.extent));
  if (switches.close || item.cropOnly) zoom.showBox(item.focus ?? null);
  showMarks(item.row);
  part("legend").replaceChildren(...legend(stage));
  await applySwitches();
}

/** @param {number} by */
async function step(by) {
  const shown = sequence;
  if (!shown || place + by < 0 || place + by >= shown.length) return;
  await show(place + by);
  if (sequence === shown) shown.onStep?.(place);
}

/** Not left to the dialog's `close` event, which waits for the next frame and would undo what was done until then. */
function leave() {
  const closed = sequence;
  dismiss();
  closed?.onClose?.(place);
}

/** By the `value` of their buttons. @type {Record<string, () => unknown>} */
const ACTIONS = {
  previous: () => step(-1),
  next: () => step(1),
  in: () => zoom.zoom(ZOOM_STEP),
  out: () => zoom.zoom(1 / ZOOM_STEP),
  close: () => toggle("close"),
  stretch: () => toggle("stretch"),
  hide: () => toggle("hide"),
  right: () => mark("right"),
  wrong: () => mark("wrong"),
  missing: () => mark("missing"),
  leave,
};

/** @type {Record<string, () => unknown>} */
const KEYS = {
  arrowleft: ACTIONS.previous,
  arrowright: ACTIONS.next,
  "+": ACTIONS.in,
  "=": ACTIONS.in,
  "-": ACTIONS.out,
  z: ACTIONS.close,
  c: ACTIONS.stretch,
  h: ACTIONS.hide,
  r: ACTIONS.right,
  w: ACTIONS.wrong,
  m: ACTIONS.missing,
  escape: leave,
};

/** @type {Record<string, () => unknown>} */
const SHIFTED_KEYS = {
  arrowleft: () => zoom.pan(-PAN_STEP, 0),
  arrowright: () => zoom.pan(PAN_STEP, 0),
  arrowup: () => zoom.pan(0, -PAN_STEP),
  arrowdown: () => zoom.pan(0, PAN_STEP),
};

/** @type {Record<string, () => unknown>} */
const DRAWING_KEYS = { enter: addView, escape: () => setDrawing(false) };

/** @param {KeyboardEvent} event */
function actionOf(event) {
  // On a keyboard of another script, a letter's key counts by its place.
  const key = (/^\p{ASCII}+$/u.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  const movesSlider = event.target instanceof HTMLInputElement && key.startsWith("arrow");
  if (event.ctrlKey || event.metaKey || event.altKey || movesSlider) return undefined;
  return (isDrawing() && DRAWING_KEYS[key]) || (event.shiftKey && SHIFTED_KEYS[key]) || KEYS[key];
}

/** @param {Sequence} opened @param {number} first */
export function open(opened, first) {
  sequence = opened;
  inTurn(() => show(first));
}

/** Closes it without a word to whoever opened it. */
export function dismiss() {
  sequence = null;
  dialog.close();
}

addEventListener("keydown", (event) => {
  const action = sequence && actionOf(event);
  if (!action) return;
  event.preventDefault();
  inTurn(action);
});
dialog.addEventListener("click", ({ target }) => {
  const pressed = target instanceof Element && target.closest("button[value]");
  if (pressed) inTurn(ACTIONS[pressed.getAttribute("value") ?? ""]);
  else if (target === dialog) inTurn(leave); // on the backdrop
});
dialog.addEventListener("cancel", (event) => {
  event.preventDefault(); // a phone's Back waits its turn too, so no mark before it is lost
  inTurn(leave);
});
