// Asks the server for its state each second, and shows it.

/** @import { Point, Samples, State } from './state.js' */

import { ExpiryChart, LineChart, MEASURES } from './charts.js';
import { COUNTING, nothing, showPersistence, showReplication, showSamples, showSlowLog } from './panels.js';
import { byId, bytes, count, duration, show } from './text.js';

const KEPT_SECONDS = 3600;
const INTERVAL = 1000;
const PATIENCE = 10_000;

const charts = MEASURES.map((measure) => new LineChart(measure));
const expiries = new ExpiryChart();
const span = /** @type {HTMLSelectElement} */ (byId('span'));
const horizon = /** @type {HTMLSelectElement} */ (byId('horizon'));

/** @type {Point[]} */
let history = [];
/** @type {State | undefined} */
let state;

/** @param {State['info']} info */
function summary(info) {
  const databases = Object.entries(info).filter(([field]) => /^db\d+$/.test(field));
  const keys = databases.reduce((sum, [, list]) => sum + Number(list?.match(/keys=(\d+)/)?.[1]), 0);
  const limit = Number(info.maxmemory) ? `${bytes(Number(info.maxmemory))} limit, ${info.maxmemory_policy}` : 'no memory limit';
  const uptime = duration(Number(info.uptime_in_seconds));
  return `${info.ochre_version} · port ${info.tcp_port} · up ${uptime} · ${count(keys)} ${keys === 1 ? 'key' : 'keys'} · ${limit}`;
}

/** @param {Samples} samples */
function showExpiries({ expiries: { hour, day }, isCounting }) {
  if (isCounting && day.every((keys) => keys === 0)) {
    show('expiries', nothing(COUNTING));
    return;
  }
  if (!expiries.root.isConnected) byId('expiries').replaceChildren(expiries.root);
  if (horizon.value === 'hour') expiries.update(hour, 3600);
  else expiries.update(day, 86_400);
}

function draw() {
  if (!state) return;
  show('server', summary(state.info));
  charts.forEach((chart) => chart.update(history, Number(span.value)));
  if (state.samples) {
    showSamples(state.samples, state.now);
    showExpiries(state.samples);
  } else {
    for (const id of ['findings', 'prefixes', 'expiries', 'hot', 'big']) show(id, nothing('This user may not run DIAGNOSE.'));
  }
  showSlowLog(state.slowLog);
  showPersistence(state);
  showReplication(state);
}

/** @returns {Promise<string | null>} what went wrong */
async function refresh() {
  // An address that holds credentials cannot be fetched, and the browser remembers them anyway.
  const address = new URL(`state?since=${history.at(-1)?.time ?? 0}`, location.origin + location.pathname);
  try {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
    if (!response.ok) return await response.text();
    state = /** @type {State} */ (await response.json());
  } catch {
    return 'The server does not answer.';
  }
  const second = state.now / 1000;
  history = [...history, ...state.history].filter(({ time }) => time >= second - KEPT_SECONDS && time <= second);
  draw();
  return null;
}

async function poll() {
  if (!document.hidden) {
    const trouble = await refresh();
    show('link', trouble ?? 'Live');
    byId('link').className = trouble ? 'bad' : 'good';
    document.body.classList.toggle('stale', trouble !== null);
  }
  setTimeout(poll, INTERVAL);
}

byId('charts').append(...charts.map((chart) => chart.root));
span.addEventListener('change', draw);
horizon.addEventListener('change', draw);
poll();
