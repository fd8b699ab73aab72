// The threshold slider and its figures.

import * as address from "viewer/address.js";
import { reportThresholds } from "viewer/content.js";
import { find, make } from "viewer/dom.js";
import { judge } from "viewer/matching.js";
import { count, number, percent } from "viewer/words.js";

/** @import { Thresholds } from "viewer/content.js" */
/** @import { Slider } from "viewer/matching.js" */

const STEPS = 100; // or more, so that each is a round number

/** Each figure's name in summary.json, its title, the outcomes that it counts, and for parts of which kind. */
const FIGURES = [
  { name: "escapes", title: "Escapes", outcomes: ["escape"], parts: "bad" },
  {
    name: "escapes_without_luck",
    title: "Escapes without luck",
    outcomes: ["escape", "stopped_by_luck"],
    parts: "bad",
  },
  { name: "false_rejects", title: "False rejects", outcomes: ["false_reject"], parts: "good" },
  { name: "correct", title: "Correct", outcomes: ["correct"] },
  { name: "missed", title: "Missed", outcomes: ["missed"] },
  { name: "misclassified", title: "Wrong class", outcomes: ["misclassified"] },
  { name: "false_alarm", title: "False alarms", outcomes: ["false_alarm"] },
  { name: "duplicate", title: "Duplicates", outcomes: ["duplicate"] },
];

/** @param {string} label */
const keyOf = (label) => `${address.THRESHOLD}.${label}`;

/**
 * Those that the state asks for; or the report's own, as the same object.
 * @param {Slider} slider
 * @param {URLSearchParams} state
 */
export function thresholdsOf(slider, state) {
  /** @param {string} key */
  function tried(key) {
    const value = Number.parseFloat(state.get(key) ?? "");
    return Number.isFinite(value) ? Math.max(value, slider.lowest) : null;
  }
  if (![...state.keys()].some(address.isThreshold)) return reportThresholds;
  const rest = tried(address.THRESHOLD);
  const own = new Map(rest === null ? reportThresholds.own : []);
  for (const label of slider.classes) {
    const threshold = tried(keyOf(label));
    if (threshold !== null) own.set(label, threshold);
  }
  return { rest: rest ?? reportThresholds.rest, own };
}

/** As a shell takes it. @param {Thresholds} thresholds */
function option({ rest, own }) {
  const typed = [
    ...[...own].map(([label, threshold]) => `${label}=${threshold}`),
    ...(rest === null ? [] : [rest]),
  ].join(",");
  return `--confidence ${/^[\w=.,+-]+$/.test(typed) ? typed : `'${typed.replaceAll("'", `'"'"'`)}'`}`;
}

/**
 * The rows that a figure counts, at the state's thresholds.
 * @param {string[]} outcomes
 * @param {boolean} ofParts
 * @param {URLSearchParams} state
 */
function linkTo(outcomes, ofParts, state) {
  const view = new URLSearchParams([...state].filter(([key]) => address.isThreshold(key)));
  for (const outcome of outcomes) view.append(ofParts ? "part_outcome" : "outcome", outcome);
  if (ofParts) view.set(address.PER_PART, "1");
  return address.hashOf(view);
}

/** Sets up the controls, and returns what shows a state in them. @param {Slider} slider */
export function startSlider(slider) {
  const reported = judge(slider, reportThresholds).counts;
  const step = 10 ** Math.floor(Math.log10((slider.highest - slider.lowest) / STEPS) + 1e-9);
  const range = {
    min: String(Math.floor(slider.lowest / step) * step),
    max: String(slider.highest),
    step: String(step),
  };

  /** The one for all classes takes their own thresholds away. @param {string} key @param {string} value */
  function changes(key, value) {
    const replaced = key === address.THRESHOLD ? slider.classes.map((label) => [keyOf(label), null]) : [];
    return { ...Object.fromEntries(replaced), [key]: String(Number(value)), [address.PAGE]: null };
  }

  /** While a slider is dragged only the figures follow it. @param {string} title @param {string} key */
  function control(title, key) {
    const handle = make("input", { type: "range", ...range, ariaLabel: `${title}: slider` });
    const field = make("input", { type: "number", step: "any", ariaLabel: `${title}: threshold` });
    handle.oninput = () => show(address.changed(changes(key, Number(handle.value).toPrecision(12))));
    handle.onchange = () => set(key, Number(handle.value).toPrecision(12));
    field.onchange = () => field.value && set(key, field.value);
    return {
      element: make("div", { className: "threshold" }, make("span", {}, title), handle, field),
      inputs: [handle, field],
    };
  }

  /** Back leaves the slider in one step. @param {string} key @param {string} value */
  function set(key, value) {
    address.change(changes(key, value), [...address.current().keys()].some(address.isThreshold) ? "replace" : "push");
  }

  /** @param {typeof FIGURES[number]} figure @param {typeof reported} counts @param {URLSearchParams} state */
  function figureElement({ name, title, outcomes, parts }, counts, state) {
    const total = (/** @type {typeof reported} */ of) =>
      outcomes.reduce((sum, outcome) => sum + (of.get(outcome) ?? 0), 0);
    const details = [];
    const among = parts ? slider.parts.split(parts[0]).length - 1 : null;
    if (among) details.push(`${percent(total(counts) / among)} of ${count(among, `${parts} part`)}`);
    if (among === 0) details.push(`there are no ${parts} parts`);
    if (total(counts) !== total(reported)) details.push(`was ${number(total(reported))}`);
    const value = make("strong", { id: `tried-${name}` }, among === 0 ? "–" : number(total(counts)));
    const link = { className: "figure", href: linkTo(outcomes, Boolean(parts), state) };
    return make("a", link, make("span", {}, title), value, make("small", {}, details.join("; ")));
  }

  /** @param {URLSearchParams} state */
  function show(state) {
    const thresholds = thresholdsOf(slider, state);
    const { counts } = judge(slider, thresholds);
    for (const input of all.inputs) input.value = String(thresholds.rest ?? "");
    for (const { label, inputs } of byClass) {
      for (const input of inputs) input.value = String(thresholds.own.get(label) ?? thresholds.rest);
    }
    find("#viewer .slider .figures", HTMLElement).replaceChildren(
      ...FIGURES.map((one) => figureElement(one, counts, state)),
    );
    find("#viewer .slider code", HTMLElement).textContent = option(thresholds);
  }

  const all = control("All classes", address.THRESHOLD);
  const byClass = slider.classes.map((label) => ({ label, ...control(label, keyOf(label)) }));
  const folded = find("#viewer .by-class", HTMLDetailsElement);
  find("#viewer .thresholds", HTMLElement).append(all.element);
  folded.append(...byClass.map(({ element }) => element));
  folded.hidden = byClass.length < 2;
  folded.open = thresholdsOf(slider, address.current()).own.size > 0;
  return show;
}
