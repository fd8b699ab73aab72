// The list's state is the page's address, as in #view?outcome=missed&label=crack. So Back, reload and links work.

const PREFIX = "#view?";

// The keys that name no column.
export const SEARCH = "_search";
export const SORT = "_sort"; // a column, with a minus before it for descending
export const PAGE = "_page";
export const TABLE = "_table";
export const STRETCH = "_stretch";
export const OPEN = "_open";
export const SELECTION = "_rows"; // rows that the report lists under a key
export const PER_PART = "_per_part"; // only the first row of each
export const THRESHOLD = "confidence_at"; // and confidence_at.CLASS

/** @param {string} key */
export const isThreshold = (key) => key === THRESHOLD || key.startsWith(`${THRESHOLD}.`);

/** @param {string} key */
export const isFilter = (key) => ![SEARCH, SORT, PAGE, TABLE, STRETCH, OPEN].includes(key) && !isThreshold(key);

/** @param {string} hash */
export const isView = (hash) => hash.startsWith(PREFIX);

/** @param {URLSearchParams} state */
export const hashOf = (state) => `${PREFIX}${state}`;

export function current() {
  return new URLSearchParams(isView(location.hash) ? location.hash.slice(PREFIX.length) : "");
}

/** The state with some keys changed; null removes one. @param {Record<string, string | null>} changes */
export function changed(changes) {
  const state = current();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) state.delete(key);
    else state.set(key, value);
  }
  return state;
}

/** @param {string} hash @param {"push" | "replace"} step */
export function go(hash, step = "push") {
  const [page] = location.href.split("#"); // in full, since in a notebook a bare hash would mean the notebook's page
  if (step === "push") history.pushState(null, "", page + hash);
  else history.replaceState(null, "", page + hash);
  dispatchEvent(new Event("popstate"));
}

/** @param {Record<string, string | null>} changes @param {"push" | "replace"} step */
export function change(changes, step = "push") {
  go(hashOf(changed(changes)), step);
}

/** @param {string} key */
export const toggle = (key) => change({ [key]: current().has(key) ? null : "1" });

/** @param {() => void} listener */
export function onChange(listener) {
  addEventListener("popstate", listener);
}
