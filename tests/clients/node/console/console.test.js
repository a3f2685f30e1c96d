// Ochre's console: the page in headless Chromium, and the metrics beside redis_exporter's.
// With $SCREENSHOTS naming a folder, pictures of the page are left there.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { createClient } from 'redis';

import { browse, stock } from './shop.js';

const { CHROMIUM, CONSOLE_URL, OCHRE_SERVER, PROMTOOL, REDIS_EXPORTER, REDIS_URL, SCREENSHOTS } = process.env;
const { username, password } = new URL(REDIS_URL);
const MARKUP = '<img src=x onerror=alert(1)>';
const PATIENCE = 60_000;

const client = await createClient({ url: REDIS_URL }).connect();
after(() => client.destroy());

async function screenshots(page, name) {
  for (const [device, width, height] of [['phone', 375, 750], ['laptop', 1280, 800]]) {
    await page.setViewportSize({ width, height });
    assert.equal(await page.evaluate('document.documentElement.scrollWidth'), width, `it fits a ${device}`);
    for (const colorScheme of SCREENSHOTS ? ['dark', 'light'] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${SCREENSHOTS}/${name}-${device}-${colorScheme}.png`, fullPage: true });
    }
  }
}

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

async function newPage(t) {
  const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
  const browser = await chromium.launch({ executablePath: CHROMIUM, args });
  t.after(() => browser.close());
  const page = await browser.newPage({ httpCredentials: { username, password } });
  page.setDefaultTimeout(PATIENCE);
  return { page, shows: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor() };
}

test('the page shows an empty server, then the troubles of a busy one', async (t) => {
  const { page, shows } = await newPage(t);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(CONSOLE_URL) || faults.push(request.url()));

  await page.goto(CONSOLE_URL);
  await shows('#findings', 'No trouble found');
  await shows('#prefixes', 'No keys yet');
  await shows('#persistence', 'Append-only log');
  await shows('#replication', 'primary');
  await screenshots(page, 'empty');

  await stock(client);
  let isBusy = true;
  const load = (async () => {
    for (let moment = 0; isBusy && moment < PATIENCE / 10; moment++) {
      if (moment % 100 === 0) await client.sendCommand(['SET', 'shop:home:banner', 'private-value', 'NX', 'EX', '30']);
      await Promise.all([browse(client, 10), sleep(15)]);
    }
  })();
  try {
    await shows('.finding', /never exist.*shop:coupon:.*Bloom filter/);
    await shows('.finding', /expire together.*shop:price:.*random/);
    await shows('.finding', /about to expire.*shop:home:banner.*Refresh/);
    await shows('#prefixes tr', /^user:\*:cart4K.*100%$/);
    await shows('#hot tbody tr:first-child', 'shop:home:banner');
    await shows('#big tbody tr:first-child', /shop:ranking:weekly.*zset/);
    await shows('#charts figure', /Hit rate\d[\d.]*%/);
    await page.locator('#span').selectOption('60');
    await shows('#charts', '1 min ago');
    assert.match(await page.locator('#charts path.first').first().getAttribute('d'), /^M[\d.,]+L/);
    assert.match(await page.locator('#expiries path.bars').getAttribute('d'), /^M/);
    await screenshots(page, 'busy');
  } finally {
    isBusy = false;
    await load;
  }

  const key = Buffer.concat([Buffer.from(`${MARKUP}:`), Buffer.from([0xff, 0, 10]), Buffer.from('w'.repeat(300))]);
  await client.configSet('slowlog-log-slower-than', '0');
  await client.set(key, 'private-value'.repeat(200_000));
  await client.configSet('slowlog-log-slower-than', '10000');
  for (const panel of ['#big', '#slow', '#prefixes']) await shows(panel, `"${MARKUP}:`);
  await shows('#big', String.raw`\xff\x00\n`);
  assert.equal(await page.locator('main img').count(), 0);
  assert.doesNotMatch(await page.content(), /private-value/);
  await screenshots(page, 'odd');
  assert.deepEqual(faults, []);
});

test('the page says when it is still counting the keys', async (t) => {
  const { page, shows } = await newPage(t);
  await page.goto(CONSOLE_URL);
  await client.flushAll();
  await shows('#prefixes-note', 'estimated');
  await shows('#big', 'No keys yet');
  await client.eval("for id = 1, 65000 do redis.call('SET', 'bulk:' .. id, 'v', 'EX', 600) end");
  await shows('#expiries', 'Still counting');
  await shows('#prefixes tr', /^bulk:……/);
  await screenshots(page, 'counting');
  await shows('#prefixes tr', /^bulk:65K/);
  await shows('#expiries', 'Keys that expire');
  await client.flushAll();
});

async function scrape(origin) {
  const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
  return (await fetch(`${origin}/metrics`, { headers })).text();
}

/** Values by series, with the labels in order. */
function series(text) {
  const samples = text.split('\n').filter((line) => line.startsWith('redis_'));
  return new Map(samples.map((line) => {
    const [, name, labels = '', value] = line.match(/^(\w+)(?:\{(.*)\})? (\S+)$/);
    return [`${name} ${labels.split(',').sort()}`.trim(), Number(value)];
  }));
}

const families = (text) => new Map([...text.matchAll(/^# TYPE (redis_\w+) (\w+)$/gm)].map((match) => match.slice(1)));

test("the metrics are redis_exporter's, and promtool accepts them", async (t) => {
  const address = `127.0.0.1:${await freePort()}`;
  const exporter = spawn(REDIS_EXPORTER, [`--redis.addr=${REDIS_URL}`, `--web.listen-address=${address}`], { stdio: 'ignore' });
  t.after(() => exporter.kill());
  await client.get('missing');
  await assert.rejects(client.sendCommand(['GET']));

  let theirs;
  for (let tries = 0; !theirs; tries++) {
    assert.ok(tries < PATIENCE / 50, 'the exporter answers');
    theirs = await scrape(`http://${address}`).catch(() => sleep(50));
  }
  const ours = await scrape(CONSOLE_URL);

  // These are about the exporter itself, or are figures that Ochre does not have.
  const isLeftOut = /^redis_(exporter_|target_|last_key_groups_|config_io_threads|db_keys_cached|latest_fork)/;
  const ourFamilies = families(ours);
  const differing = [...families(theirs)].filter(([name, type]) => !isLeftOut.test(name) && ourFamilies.get(name) !== type);
  assert.deepEqual(differing, []);

  const ourSeries = series(ours);
  const isSteady = /^redis_(keyspace_|db_keys(_expiring)? |config_max|evicted_keys|aof_enabled|rdb_last_bgsave_status|.* cmd="get")/;
  const steady = [...series(theirs)].filter(([name]) => isSteady.test(name));
  assert.ok(steady.length > 40);
  const rounded = (value) => Number(value?.toPrecision(9));
  assert.deepEqual(steady.map(([name]) => [name, rounded(ourSeries.get(name))]), steady.map(([name, value]) => [name, rounded(value)]));
  const calls = ourSeries.get('redis_commands_total cmd="get"');
  assert.equal(ourSeries.get('redis_commands_latencies_usec_bucket cmd="get",le="+Inf"'), calls);

  const complaints = (input) => {
    const { status, stderr } = spawnSync(PROMTOOL, ['check', 'metrics'], { input, encoding: 'utf8' });
    assert.ok(status === 0 || status === 3, stderr);
    return stderr.split('\n');
  };
  const excused = new Set(complaints(theirs));
  // The exporter has these names too, but only in releases newer than Debian's.
  const isNewerName = /^redis_((current_)?eviction_exceeded_time_ms(_total)?|memory_used_vm_total|rdb_saves_total) .*(abbreviated units|"_total" suffix)$/;
  assert.deepEqual(complaints(ours).filter((line) => !excused.has(line) && !isNewerName.test(line)), []);
});

test('the page shows a replica from both ends, and why its link is down', async (t) => {
  const { page, shows } = await newPage(t);
  const [primaryPort, port, httpPort] = [new URL(REDIS_URL).port, await freePort(), await freePort()];
  const dir = await mkdtemp(join(tmpdir(), 'ochre-'));
  const flags = `--bind 127.0.0.1 --port ${port} --http-port ${httpPort} --appendonly no --masterauth ${password}`;
  // The primary only shows this name, which must wrap on a phone.
  const name = 'cache_1.cache_headless.shop_production.svc.cluster.invalid';
  const link = `--replicaof 127.0.0.1 ${primaryPort} --replica-announce-ip ${name}`;
  const args = [...`${flags} ${link}`.split(' '), '--save', '', '--dir', dir];
  const replica = spawn(OCHRE_SERVER, args, { stdio: 'ignore' });
  t.after(() => replica.kill('SIGKILL'));
  t.after(() => rm(dir, { recursive: true }));

  await page.goto(CONSOLE_URL);
  await shows('#replication', `${name}:${port}online, 0 B behind`);
  await screenshots(page, 'primary');
  replica.kill('SIGSTOP');
  await shows('#replication .bad', 'silent for');
  replica.kill('SIGCONT');

  await page.goto(`http://127.0.0.1:${httpPort}`);
  await shows('#replication .good', `127.0.0.1:${primaryPort}, link up`);
  await client.sendCommand(['ACL', 'SETUSER', 'default', '-psync']);
  await client.sendCommand(['CLIENT', 'KILL', 'TYPE', 'replica']);
  await shows('#replication', /link downCause.*NOPERM/);
  await screenshots(page, 'replica');
});
