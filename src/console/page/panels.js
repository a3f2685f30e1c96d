// The findings, the tables, and the state of persistence and replication.

/** @import { Key, Samples, State } from './state.js' */

import { NONE, bytes, count, duration, element, micros, percent, show, timeOfDay } from './text.js';

const LONGEST_NAME = 160;
// A healthy replica reports once a second.
const SILENT_SECONDS = 3;
export const COUNTING = 'Still counting the keys…';

/** @param {string} words */
export const nothing = (words) => element('p', 'empty', words);

/**
 * @param {string[]} headings one that starts with "+" is left out on a narrow screen
 * @param {(Node | string)[][]} rows
 * @param {string} ifEmpty
 */
function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return nothing(ifEmpty);
  const row = (/** @type {'th' | 'td'} */ tag, /** @type {(Node | string)[]} */ cells) =>
    element('tr', '', ...cells.map((cell, column) => element(tag, headings[column][0] === '+' ? 'wide' : '', cell)));
  const head = element('thead', '', row('th', headings.map((heading) => heading.replace('+', ''))));
  return element('table', '', head, element('tbody', '', ...rows.map((cells) => row('td', cells))));
}

/** @param {string} text */
const name = (text, className = '') =>
  element('span', `name ${className}`, text.length > LONGEST_NAME ? `${text.slice(0, LONGEST_NAME)}…` : text);

/** @param {Key} key */
const keyName = (key) => element('span', '', name(key.name), key.database ? element('span', 'faint', `db ${key.database}`) : '');

/**
 * @param {Samples['findings'][number]} finding
 * @param {number} now
 */
function findingCard({ kind, title, evidence, remedy, firstSeen, endedAt }, now) {
  const when = endedAt === null ? `since ${timeOfDay(firstSeen / 1000)}` : `ended ${duration((now - endedAt) / 1000)} ago`;
  return element(
    'article',
    endedAt === null ? 'card finding' : 'card finding ended',
    element('header', '', element('span', 'kind', kind), element('span', 'faint', when)),
    element('h3', '', title),
    element('p', '', evidence),
    element('p', 'remedy', remedy),
  );
}

/**
 * @param {Samples} samples
 * @param {number} now
 */
export function showSamples(samples, now) {
  const calm = element(
    'p',
    'card',
    element('strong', 'good', 'No trouble found. '),
    element('span', 'faint', 'Ochre is watching for keys that never exist, keys that expire together, and hot keys that expire.'),
  );
  const cards = samples.findings.map((finding) => findingCard(finding, now));
  show('findings', ...(cards.length ? cards : [calm]));

  const prefixes = samples.prefixes.map((prefix) => {
    const share = element('meter', '');
    share.value = prefix.bytes / Math.max(samples.bytes, 1);
    const isUncounted = samples.isCounting && prefix.keys === 0;
    return [
      prefix.name === null ? element('span', 'faint', 'No prefix') : name(prefix.name, `depth-${prefix.depth}`),
      isUncounted ? '…' : count(prefix.keys),
      isUncounted ? '…' : element('span', '', bytes(prefix.bytes), share),
      count(prefix.rate),
      percent(prefix.hitRate),
      percent(prefix.keys ? prefix.withoutTtl / prefix.keys : null),
    ];
  });
  const ifNoKeys = samples.isCounting ? COUNTING : 'No keys yet.';
  for (const id of ['prefixes-note', 'expiries-note']) show(id, samples.isCounting ? 'still counting' : 'estimated');
  show('prefixes', table(['Prefix', 'Keys', 'Memory', '+Uses/s', 'Hit rate', 'No TTL'], prefixes, ifNoKeys));

  const hot = samples.hotKeys.map((key) => {
    const ttl = key.ttl === null ? 'none' : duration(key.ttl / 1000);
    return [keyName(key), count(key.rate), percent(key.hitRate), key.exists ? ttl : 'absent'];
  });
  show('hot', table(['Key', 'Uses/s', 'Hit rate', 'TTL'], hot, 'No key stands out.'));

  const big = samples.bigKeys.map((key) => [keyName(key), key.type, bytes(key.bytes)]);
  show('big', table(['Key', '+Type', 'Memory'], big, ifNoKeys));
}

/** @param {State['slowLog']} entries */
export function showSlowLog(entries) {
  const rows = (entries ?? []).map((entry) => [
    name([entry.command, ...entry.keys].join(' ')),
    micros(entry.micros),
    entry.client,
    timeOfDay(entry.time),
  ]);
  const ifEmpty = entries ? 'No slow commands.' : 'This user may not run SLOWLOG GET.';
  show('slow', table(['Command and keys', 'Took', '+Client', 'At'], rows, ifEmpty));
}

/** @typedef {[term: string, text: string, className?: string]} Fact */

/**
 * @param {string} id
 * @param {Fact[]} facts
 */
const showFacts = (id, facts) =>
  show(id, ...facts.flatMap(([term, text, className = '']) => [element('dt', '', term), element('dd', className, text)]));

/** @param {State} state */
export function showPersistence({ info, now }) {
  /** @type {Fact[]} */
  const facts = [];
  if (info.loading === '1') facts.push(['Loading', `${info.loading_loaded_perc ?? 0}%`, 'bad']);
  if (info.aof_enabled !== '1') facts.push(['Append-only log', 'off']);
  else if (info.aof_last_write_status !== 'ok') facts.push(['Append-only log', 'cannot be written', 'bad']);
  else facts.push(['Append-only log', `on, ${bytes(Number(info.aof_current_size))}`, 'good']);
  if (info.aof_rewrite_in_progress === '1') facts.push(['Rewrite', 'running']);
  else if (info.aof_last_bgrewrite_status === 'err') facts.push(['Rewrite', 'the last one failed', 'bad']);
  if (info.rdb_bgsave_in_progress === '1') facts.push(['Snapshot', 'being saved']);
  else if (info.rdb_last_bgsave_status === 'err') facts.push(['Snapshot', 'the last one failed', 'bad']);
  else if (!Number(info.rdb_saves)) facts.push(['Snapshot', 'none in this run']);
  else facts.push(['Snapshot', `saved ${duration(now / 1000 - Number(info.rdb_last_save_time))} ago`]);
  facts.push(['Changes since', count(Number(info.rdb_changes_since_last_save ?? 0))]);
  showFacts('persistence', facts);
}

/** @param {State} state */
export function showReplication({ info }) {
  /** @type {Fact[]} */
  const facts = [['Role', info.role === 'master' ? 'primary' : 'replica']];
  if (info.master_host) {
    const isUp = info.master_link_status === 'up';
    const link = info.master_sync_in_progress === '1' ? 'receiving a snapshot' : `link ${info.master_link_status}`;
    facts.push(['Primary', `${info.master_host}:${info.master_port}, ${link}`, isUp ? 'good' : 'bad']);
    if (info.master_link_error) facts.push(['Cause', info.master_link_error]);
    if (info.master_link_stopped === '1') facts.push(['Retrying', 'not until REPLICAOF is sent again', 'bad']);
  }
  facts.push(['Replicas', info.connected_slaves ?? NONE]);
  for (const [, list = ''] of Object.entries(info).filter(([field]) => /^slave\d+$/.test(field))) {
    const { ip, port, state, offset, lag } = Object.fromEntries(list.split(',').map((part) => part.split('=')));
    const behind = bytes(Math.max(0, Number(info.master_repl_offset) - Number(offset)));
    const address = `${ip}:${port}`;
    if (state !== 'online') facts.push([address, state === 'wait_bgsave' ? 'waiting for a snapshot' : 'receiving a snapshot']);
    else if (Number(lag) >= SILENT_SECONDS) facts.push([address, `silent for ${duration(Number(lag))}, ${behind} behind`, 'bad']);
    else facts.push([address, `online, ${behind} behind`, 'good']);
  }
  facts.push(['Offset', Number(info.master_repl_offset).toLocaleString('en')]);
  showFacts('replication', facts);
}
