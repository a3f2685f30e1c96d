// Figures in words, and elements made from text. Nothing on this page is ever parsed as markup.

export const NONE = '–';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => compact.format(value < 10 ? Math.round(value * 10) / 10 : Math.round(value));

/** @param {number | null} share */
export const percent = (share) => (share === null ? NONE : `${Math.round(share * 1000) / 10}%`);

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let power = 0;
  while (value / step ** power >= 999.5 && power < units.length - 1) power += 1;
  return `${short.format(value / step ** power)} ${units[power]}`;
}

/** @param {number} value */
export const bytes = (value) => scaled(value, 1024, ['B', 'KB', 'MB', 'GB', 'TB']);

/** @param {number} value */
export const micros = (value) => scaled(value, 1000, ['µs', 'ms', 's']);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120 && seconds !== 60) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200 && seconds !== 3600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {number} unixSeconds */
export const timeOfDay = (unixSeconds) => new Date(unixSeconds * 1000).toLocaleTimeString('en-GB');

/**
 * A string among the children becomes a text node.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces what an element holds, unless that is the same or the reader has selected some of it.
 * @param {string} id
 * @param {(Node | string)[]} children
 */
export function show(id, ...children) {
  const [target, selection] = [byId(id), getSelection()];
  if (selection && !selection.isCollapsed && target.contains(selection.anchorNode)) return;
  const fresh = target.cloneNode();
  /** @type {HTMLElement} */ (fresh).append(...children);
  if (!fresh.isEqualNode(target)) target.replaceChildren(...fresh.childNodes);
}
