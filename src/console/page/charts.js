// Line charts of the history, and the bar chart of coming expiries.

/** @import { Point } from './state.js' */

import { NONE, bytes, count, duration, element, micros, percent, timeOfDay } from './text.js';

/** Lines are drawn in a square of this side, which is then stretched. */
const SIDE = 1000;
const MOST_VERTICES = 300;

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {(point: Point) => number | null} first
 * @property {[string, (point: Point) => number | null]} [second] a name, and a second line
 * @property {(value: number) => string} format
 * @property {number} [least] the lowest top of the scale
 */

/** @type {Measure[]} */
export const MEASURES = [
  { title: 'Commands a second', first: (point) => point.commands, format: count },
  {
    title: 'Hit rate',
    first: ({ hits, misses }) => (hits + misses > 0 ? hits / (hits + misses) : null),
    format: percent,
    least: 1,
  },
  {
    title: 'Latency, p99',
    first: (point) => point.micros?.[1] ?? null,
    second: ['median', (point) => point.micros?.[0] ?? null],
    format: micros,
    least: 1,
  },
  { title: 'Memory', first: (point) => point.memory, format: bytes },
  { title: 'Clients', first: (point) => point.clients, format: count },
  {
    title: 'Evictions a second',
    first: (point) => point.evictions,
    second: ['expired', (point) => point.expiries],
    format: count,
  },
];

/**
 * A round number that is no less than `value`.
 * @param {number} value
 * @param {boolean} [isBytes]
 */
function ceiling(value, isBytes) {
  const unit = isBytes ? 1024 ** Math.floor(Math.log2(value) / 10) : 1;
  const power = unit * 10 ** Math.floor(Math.log10(value / unit));
  return power * ([1, 1.5, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/** A caption, a reading, a plot and its scales. The reading follows the pointer. */
class Figure {
  caption = element('figcaption', '');
  value = element('strong', '');
  aside = element('span', 'second');
  top = element('div', 'scale top-value');
  ends = [element('span', ''), element('span', '')];
  plot = document.createElementNS('http://www.w3.org/2000/svg', 'svg');
  root = element('figure', '', this.caption, element('div', 'reading', this.value, this.aside), this.top, this.plot, element('div', 'scale', ...this.ends));
  /** How far across the plot the pointer is, from 0 to 1. @type {number | null} */
  pointer = null;
  redraw = () => {};

  constructor() {
    this.plot.setAttribute('viewBox', `0 0 ${SIDE} ${SIDE}`);
    this.plot.setAttribute('preserveAspectRatio', 'none');
    this.plot.setAttribute('aria-hidden', 'true');
    this.plot.addEventListener('pointermove', (event) => {
      const { left, width } = this.plot.getBoundingClientRect();
      this.pointer = Math.min(Math.max((event.clientX - left) / width, 0), 0.999);
      this.redraw();
    });
    this.plot.addEventListener('pointerleave', () => {
      this.pointer = null;
      this.redraw();
    });
  }

  /** @param {Record<string, string>} shapes paths by class */
  draw(shapes) {
    const cursor = this.pointer === null ? '' : `M${this.pointer * SIDE},0V${SIDE}`;
    Object.entries({ ...shapes, cursor }).forEach(([className, shape], index) => {
      const path = this.plot.children[index] ?? this.plot.appendChild(document.createElementNS(this.plot.namespaceURI, 'path'));
      path.setAttribute('class', className);
      path.setAttribute('d', shape);
    });
  }
}

/**
 * The unbroken runs of a line, as times and values. Where several seconds share a vertex, it is their mean.
 * @param {Point[]} points
 * @param {(point: Point) => number | null} read
 * @param {number} span
 */
function runs(points, read, span) {
  const width = Math.ceil(span / MOST_VERTICES);
  /** @type {{ time: number, value: number, seconds: number }[][]} */
  const found = [];
  for (const point of points) {
    const [value, last] = [read(point), found.at(-1)?.at(-1)];
    if (value === null) continue;
    if (last && Math.floor(last.time / width) === Math.floor(point.time / width)) {
      last.seconds += 1;
      last.time = point.time;
      last.value += (value - last.value) / last.seconds;
      continue;
    }
    if (!last || point.time - last.time > 2 * width) found.push([]);
    found.at(-1)?.push({ time: point.time, value, seconds: 1 });
  }
  return found;
}

export class LineChart extends Figure {
  /** @param {Measure} measure */
  constructor(measure) {
    super();
    this.measure = measure;
    this.root.className = 'card';
  }

  /**
   * @param {Point[]} history
   * @param {number} span in seconds
   */
  update(history, span) {
    this.redraw = () => this.update(history, span);
    const { title, first, second, format, least = 10 } = this.measure;
    const start = (history.at(-1)?.time ?? 0) - span;
    const points = history.filter((point) => point.time >= start);
    const lines = [runs(points, first, span), second ? runs(points, second[1], span) : []];
    const top = ceiling(Math.max(least, ...lines.flat(2).map((vertex) => vertex.value)), format === bytes);
    const x = (/** @type {number} */ time) => (((time - start) / span) * SIDE).toFixed(1);
    const trace = (/** @type {{ time: number, value: number }[]} */ run) =>
      `M${run.map(({ time, value }) => `${x(time)},${(SIDE - (value / top) * SIDE).toFixed(1)}`).join('L')}h0`;
    this.draw({
      area: lines[0].map((run) => `${trace(run)}V${SIDE}H${x(run[0].time)}Z`).join(''),
      second: lines[1].map(trace).join(''),
      first: lines[0].map(trace).join(''),
    });

    const time = start + (this.pointer ?? 1) * span;
    const point = points.findLast((point) => point.time <= time + 0.5);
    const shown = (/** @type {Measure['first']} */ read) => {
      const value = point ? read(point) : null;
      return value === null ? NONE : format(value);
    };
    this.caption.textContent = this.pointer === null ? title : `${title} at ${timeOfDay(time)}`;
    this.value.textContent = shown(first);
    this.aside.textContent = second ? `${second[0]} ${shown(second[1])}` : '';
    this.top.textContent = format(top);
    this.ends[0].textContent = `${duration(span)} ago`;
    this.ends[1].textContent = 'now';
  }
}

export class ExpiryChart extends Figure {
  /**
   * @param {number[]} bars
   * @param {number} span in seconds
   */
  update(bars, span) {
    this.redraw = () => this.update(bars, span);
    const [top, width] = [ceiling(Math.max(10, ...bars)), SIDE / bars.length];
    const bar = (/** @type {number} */ keys, /** @type {number} */ index) =>
      keys ? `M${index * width},${SIDE}v${-Math.max(6, (keys / top) * SIDE)}h${width * 0.8}V${SIDE}Z` : '';
    this.draw({ bars: bars.map(bar).join('') });

    const [index, step] = [Math.floor((this.pointer ?? 0) * bars.length), span / bars.length];
    const isWhole = this.pointer === null;
    this.caption.textContent = isWhole
      ? `Keys that expire within ${duration(span)}`
      : `Keys that expire in the ${duration(step)} from ${timeOfDay(Date.now() / 1000 + index * step)}`;
    this.value.textContent = count(isWhole ? bars.reduce((sum, keys) => sum + keys, 0) : bars[index]);
    this.top.textContent = `${count(top)} in ${duration(step)}`;
    this.ends[0].textContent = 'now';
    this.ends[1].textContent = `in ${duration(span)}`;
  }
}
