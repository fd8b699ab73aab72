// The lightbox's panel of marks: right, wrong or missing, and what a wrong label should be.

import { content, subjectOf } from "viewer/content.js";
import { button, find, make } from "viewer/dom.js";
import * as marks from "viewer/marks.js";
import { line } from "viewer/panes.js";
import { inView, pointed } from "viewer/zoom.js";

/** @import { Box, Row } from "viewer/content.js" */
/** @import { Mark } from "viewer/marks.js" */
/** @typedef {[text: string, correction: Partial<Mark>]} Choice */

const panel = find("#lightbox .marking", HTMLElement);
const stage = find("#lightbox .stage", HTMLElement);
const corrects = content.marking === "regions";

/** @type {Row | undefined} */
let row;
/** Where the drag of a new box began. @type {DOMPoint | null} */
let corner = null;

export const isDrawing = () => stage.classList.contains("drawing");

/** @param {boolean} drawing */
export function setDrawing(drawing) {
  stage.classList.toggle("drawing", drawing);
  corner = null;
  draw();
}

/** What can be done about a wrong label. The row's suggestion comes first. @param {Row} row @returns {Choice[]} */
function corrections({ photo, defect, prediction, suggested }) {
  const own = photo.truth[Number(defect)].label;
  const others = [...new Set([suggested ?? own, ...content.trueClasses])].filter((label) => label !== own);
  /** @type {Choice[]} */
  const relabel = others.map((label) => [`Change it to ${label}`, { label }]);
  /** @type {Choice[]} */
  const remove = [["Remove it", {}]];
  /** @type {Choice[]} */
  const move = [];
  if (prediction !== null) {
    const { box, polygons } = photo.predictions[prediction];
    move.push(["Move it onto the prediction", { box, polygons }]);
  }
  if (suggested === null) return [...remove, ...move, ...relabel];
  return suggested === own ? [...move, ...remove, ...relabel] : [...relabel, ...remove, ...move];
}

/** @param {Row} row @param {Mark["verdict"]} verdict */
function isOffered(row, verdict) {
  if (verdict === "missing") return corrects;
  return verdict === "right" || !corrects || row.defect !== null;
}

/**
 * The same verdict again takes the mark away. Where no prediction shows the missing label, it is drawn.
 * @param {Mark["verdict"]} verdict
 */
export function mark(verdict) {
  if (!row || !isOffered(row, verdict)) return;
  const subject = subjectOf(row);
  const old = marks.markOf(row);
  const made = { ...marks.targetOf(row), verdict };
  if (old?.verdict === verdict) marks.remove(old);
  else if (verdict === "right" || !corrects) marks.put(made);
  else if (verdict === "wrong") marks.put({ ...made, ...corrections(row)[0][1] });
  else if (subject && row.defect === null)
    marks.put({ ...made, label: classOf(subject.label), polygons: subject.polygons });
  else setDrawing(!isDrawing());
}

/** Where the labels have one class, a missing one has it too, whatever the model calls it. @param {string} predicted */
const classOf = (predicted) => (content.trueClasses.length === 1 ? content.trueClasses[0] : predicted);

/** Marks a missing label in a box, as far as that lies in the image. @param {Box} box */
function addBox([x, y, width, height]) {
  if (!row) return;
  const left = Math.round(Math.max(x, 0));
  const top = Math.round(Math.max(y, 0));
  const right = Math.round(Math.min(x + width, row.photo.width));
  const bottom = Math.round(Math.min(y + height, row.photo.height));
  const label = subjectOf(row)?.label ?? content.trueClasses[0];
  setDrawing(false);
  if (right > left && bottom > top)
    marks.put({ image: row.photo.name, verdict: "missing", label, box: [left, top, right - left, bottom - top] });
}

export const addView = () => addBox(inView());

/** @param {DOMPoint} first @param {DOMPoint} second @returns {Box} */
function between(first, second) {
  return [
    Math.min(first.x, second.x),
    Math.min(first.y, second.y),
    Math.abs(first.x - second.x),
    Math.abs(first.y - second.y),
  ];
}

/** @param {string} title @param {Choice[]} choices @param {Mark} old @param {Mark} base what every choice keeps */
function chooser(title, choices, old, base) {
  const isChosen = (/** @type {Partial<Mark>} */ choice) =>
    choice.label === old.label && String(choice.box ?? base.box) === String(old.box);
  const options = choices.map(([text, choice]) => make("option", { selected: isChosen(choice) }, text));
  const select = make("select", { ariaLabel: title }, ...options);
  select.onchange = () => marks.put({ ...base, ...choices[select.selectedIndex][1] });
  return select;
}

/** @param {Mark} missing */
function missingEditor(missing) {
  const labels = [...new Set([...content.trueClasses, String(missing.label)])];
  const choices = labels.map((label) => /** @type {Choice} */ ([`Add it as ${label}`, { label }]));
  return make(
    "p",
    {},
    chooser("Missing label", choices, missing, missing),
    button("Undo", () => marks.remove(missing)),
  );
}

/** @param {Pick<Mark, "box" | "polygons">[]} added */
function drawAdded(added) {
  for (const old of stage.querySelectorAll("path.added")) old.remove();
  const lines = added.flatMap(({ box, polygons = [] }) => (box ? [line({ box, polygons }, "added")] : []));
  stage.querySelector(".lines")?.append(...lines);
}

function draw() {
  panel.hidden = !row;
  if (!row) return;
  const own = marks.markOf(row);
  for (const choice of panel.querySelectorAll("button[value]")) {
    const verdict = /** @type {Mark["verdict"]} */ (choice.getAttribute("value"));
    choice.ariaPressed = String(own?.verdict === verdict || (verdict === "missing" && isDrawing()));
    choice.toggleAttribute("disabled", !isOffered(row, verdict));
  }
  const missing = marks.missingIn(row.photo);
  const editors = missing.map(missingEditor);
  if (corrects && own?.verdict === "wrong") {
    editors.unshift(
      make("p", {}, chooser("Wrong label", corrections(row), own, { ...marks.targetOf(row), verdict: "wrong" })),
    );
  }
  if (isDrawing())
    editors.push(make("p", {}, "Drag a box around it, or zoom until it fills the view and press Enter."));
  if (!marks.areKept)
    editors.push(
      make("p", { className: "warning" }, "This browser does not keep the marks. Save them before you leave."),
    );
  replaceEditors(editors);
  drawAdded(missing);
}

/** The keyboard stays where it was. @param {HTMLElement[]} editors */
function replaceEditors(editors) {
  const holder = find("#lightbox .editors", HTMLElement);
  const controls = () => [...holder.querySelectorAll("select")];
  const hadFocus = holder.contains(document.activeElement);
  const place = controls().findIndex((control) => control.matches(":focus"));
  holder.replaceChildren(...editors);
  if (hadFocus) (controls()[place] ?? stage).focus();
}

/** @param {Row | undefined} shown */
export function showMarks(shown) {
  row = content.marking ? shown : undefined;
  setDrawing(false);
}

marks.onChange(draw);
stage.addEventListener("pointerdown", (event) => {
  if (!isDrawing()) return;
  corner = pointed(event);
  stage.setPointerCapture(event.pointerId);
});
stage.addEventListener("pointermove", (event) => {
  if (corner && row) drawAdded([...marks.missingIn(row.photo), { box: between(corner, pointed(event)) }]);
});
stage.addEventListener("pointerup", (event) => corner && addBox(between(corner, pointed(event))));
