// The outcomes at another threshold. detection/browsing.py sends the pairs that overlap enough, in the order in which
// labels/matching.py takes them, so only the greedy step is repeated here. Tests hold the two equal.

import { content, isKept, photos, rows } from "viewer/content.js";

/** @import { Cell, Photo, Row, Thresholds } from "viewer/content.js" */
/** @typedef {[defect: number, prediction: number, sameClass: boolean, iou: number]} Pair */
/** @typedef {[part: number, pairs: Pair[], onDefect: number[]]} Overlaps */

/**
 * @typedef {object} Slider
 * @property {number} lowest the lowest threshold that the page can judge
 * @property {number} highest
 * @property {string[]} classes those that are predicted
 * @property {string} parts a letter for each: bad, good or neither
 * @property {Record<number, Overlaps>} images by sample
 */

/** @typedef {{ truth: string[], predictions: string[], matches: Pair[], detected: boolean }} Outcomes */

const FAILURES = ["missed", "misclassified", "false_alarm"];
const UNMATCHED = ["false_alarm", "duplicate", "ignored"];

/**
 * Each free prediction takes the first free defect among its pairs, or is absorbed by a crowd region.
 * @param {Outcomes} outcomes
 * @param {Pair[]} pairs
 * @param {string} outcome
 */
function assign({ truth, predictions, matches }, pairs, outcome) {
  for (const pair of pairs) {
    const [defect, prediction] = pair;
    if (predictions[prediction] !== "false_alarm") continue;
    if (truth[defect] === "ignored") {
      predictions[prediction] = "ignored";
    } else if (truth[defect] === "missed") {
      truth[defect] = outcome;
      predictions[prediction] = outcome;
      matches[defect] = pair;
    }
  }
}

/**
 * Within each class, then across classes.
 * @param {Photo} photo
 * @param {Overlaps} overlaps
 * @param {Thresholds} thresholds
 */
function match(photo, [, pairs, onDefect], thresholds) {
  const kept = photo.predictions.map((prediction) => isKept(prediction, thresholds));
  /** @type {Outcomes} */
  const outcomes = {
    truth: photo.truth.map((defect) => (defect.crowd ? "ignored" : "missed")),
    predictions: kept.map((is) => (is ? "false_alarm" : "dropped")),
    matches: [],
    detected: onDefect.some((place) => kept[place]),
  };
  const withinClass = pairs.filter(([, , sameClass]) => sameClass);
  const notOfCrowds = pairs.filter(([defect]) => !photo.truth[defect].crowd);
  assign(outcomes, withinClass, "correct");
  assign(outcomes, notOfCrowds, "misclassified");
  for (const place of onDefect) {
    if (outcomes.predictions[place] === "false_alarm") outcomes.predictions[place] = "duplicate";
  }
  return outcomes;
}

/** For each part, what went wrong with it, if anything. @param {Slider} slider @param {Outcomes[]} outcomes by photo */
function partOutcomes(slider, outcomes) {
  const rejected = new Set();
  const detected = new Set();
  for (const photo of photos) {
    const [part] = slider.images[photo.sample];
    if (outcomes[photo.place].predictions.some((outcome) => outcome !== "dropped")) rejected.add(part);
    if (outcomes[photo.place].detected) detected.add(part);
  }
  return [...slider.parts].map((kind, part) => {
    if (kind === "g") return rejected.has(part) ? "false_reject" : null;
    if (kind !== "b" || detected.has(part)) return null;
    return rejected.has(part) ? "stopped_by_luck" : "escape";
  });
}

/** @param {Photo} photo @param {number | null} defect @param {number | null} prediction */
export const idOf = (photo, defect, prediction) =>
  `${photo.sample}${defect === null ? `p${prediction}` : `d${defect}`}`;

const placeOfColumn = new Map(content.columns.map((column, place) => [column.name, place]));
const reported = new Map(content.slider && rows.map((row) => [idOf(row.photo, row.defect, row.prediction), row]));

/** @param {Row} row @param {string} name */
const cellOf = (row, name) => row.cells[placeOfColumn.get(name) ?? -1];

/**
 * The report's row for a region with these cells changed, or a new row where it had none.
 * @param {Photo} photo
 * @param {number | null} defect
 * @param {number | null} prediction
 * @param {Record<string, Cell>} changes
 * @returns {Row}
 */
function rowFor(photo, defect, prediction, changes) {
  const id = idOf(photo, defect, prediction);
  const old = reported.get(id);
  const cells = old ? [...old.cells] : content.columns.map(() => null);
  const [x, y, width, height] = (defect === null ? photo.predictions[Number(prediction)] : photo.truth[defect]).box;
  const findings = old && cellOf(old, "outcome") === changes.outcome ? cellOf(old, "findings") : null;
  for (const changed of [old ? {} : { x, y, width, height }, { findings }, changes]) {
    for (const [name, cell] of Object.entries(changed)) {
      const place = placeOfColumn.get(name);
      if (place !== undefined) cells[place] = cell;
    }
  }
  const suggested = changes.outcome === "misclassified" ? String(changes.predicted_label) : null;
  return { id, photo, defect, prediction, earlier: null, suggested, crop: old?.crop ?? null, cells };
}

/**
 * Of the kinds of miss, only low confidence can be told here.
 * @param {Photo} photo
 * @param {number} defect
 * @param {Outcomes} outcomes
 * @param {Pair[]} pairs
 * @param {Cell} partOutcome
 */
function defectRow(photo, defect, outcomes, pairs, partOutcome) {
  const outcome = outcomes.truth[defect];
  const pair = outcomes.matches.at(defect);
  const found = pair && photo.predictions[pair[1]];
  const dropped = (/** @type {Pair} */ [own, prediction]) =>
    own === defect && outcomes.predictions[prediction] === "dropped";
  const tooLow = outcome === "missed" ? pairs.find(dropped) : undefined; // the most confident comes first
  return rowFor(photo, defect, (pair ?? tooLow)?.[1] ?? null, {
    label: photo.truth[defect].label,
    outcome,
    predicted_label: found?.label ?? null,
    confidence: found?.score ?? null,
    iou: pair?.[3] ?? null,
    detail: tooLow ? "low_confidence" : null,
    dropped_confidence: tooLow ? photo.predictions[tooLow[1]].score : null,
    part_outcome: partOutcome,
  });
}

/** @param {Row[]} listed */
function failuresFirst(listed) {
  const outcomes = listed.map((row) => String(cellOf(row, "outcome")));
  const failures = FAILURES.flatMap((failure) => listed.filter((_, place) => outcomes[place] === failure));
  return [...failures, ...listed.filter((_, place) => !FAILURES.includes(outcomes[place]))];
}

/** @param {Slider} slider @param {Thresholds} thresholds */
export function judge(slider, thresholds) {
  const outcomes = photos.map((photo) => match(photo, slider.images[photo.sample], thresholds));
  const parts = partOutcomes(slider, outcomes);

  /** How many defects, unmatched predictions and parts have each outcome. @type {Map<string | null, number>} */
  const counts = new Map();
  const add = (/** @type {string | null} */ outcome) => counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  parts.forEach(add);
  for (const { truth, predictions } of outcomes) {
    truth.forEach(add);
    predictions.filter((outcome) => UNMATCHED.includes(outcome)).forEach(add);
  }

  /** @param {Photo} photo */
  function rowsOf(photo) {
    const [part, pairs] = slider.images[photo.sample];
    const own = outcomes[photo.place];
    const listed = photo.truth.map((_, defect) => defectRow(photo, defect, own, pairs, parts[part]));
    photo.predictions.forEach(({ label, score }, place) => {
      const cells = {
        outcome: own.predictions[place],
        predicted_label: label,
        confidence: score,
        part_outcome: parts[part],
      };
      if (UNMATCHED.includes(cells.outcome)) listed.push(rowFor(photo, null, place, cells));
    });
    return listed;
  }

  return { counts, rows: () => failuresFirst(photos.flatMap(rowsOf)) };
}
