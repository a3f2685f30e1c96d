import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'node:test';
import { createClient, WatchError } from 'redis';

async function connect(t, options) {
  const client = await createClient({ url: process.env.REDIS_URL, ...options }).connect();
  t.after(() => client.destroy());
  return client;
}

for (const RESP of [2, 3]) {
  test(`RESP${RESP}: a worker counts queued words and announces the result`, async (t) => {
    const [client, worker, subscriber] = await Promise.all([1, 2, 3].map(() => connect(t, { RESP })));
    const [queue, counts, channel] = [randomUUID(), randomUUID(), randomUUID()];
    let announce;
    const announced = new Promise((resolve) => (announce = resolve));
    await subscriber.subscribe(channel, announce);

    const work = async () => {
      for (let done = 0; done < 300; done++) {
        const { element } = await worker.brPop(queue, 0);
        await worker.zIncrBy(counts, 0.5, element);
      }
      await worker.publish(channel, '完成');
    };
    const words = Array.from({ length: 300 }, (_, n) => (n % 3 ? '茶' : '酒'));
    await Promise.all([work(), ...words.map((word) => client.lPush(queue, word))]);

    assert.equal(await announced, '完成');
    assert.deepEqual(await client.zRangeWithScores(counts, 0, -1), [
      { value: '酒', score: 50 },
      { value: '茶', score: 100 },
    ]);
  });

  test(`RESP${RESP}: a transaction runs unless its watched key changed`, async (t) => {
    const [client, rival] = await Promise.all([1, 2].map(() => connect(t, { RESP })));
    const key = randomUUID();
    const [added, fields] = await client.multi().hSet(key, { 名: '张三' }).hGetAll(key).exec();
    assert.deepEqual([added, { ...fields }], [1, { 名: '张三' }]);
    await client.watch(key);
    await rival.del(key);
    await assert.rejects(client.multi().hSet(key, 'late', 1).exec(), WatchError);
  });
}

test('a client-side cache is invalidated', async (t) => {
  const [reader, writer] = [await connect(t, { RESP: 3, clientSideCache: {} }), await connect(t)];
  const key = randomUUID();
  await writer.set(key, 'old');
  assert.deepEqual([await reader.get(key), await reader.get(key)], ['old', 'old']);
  assert.equal(reader.clientSideCache.stats().hitCount, 1);
  await writer.set(key, '新');
  while ((await reader.get(key)) !== '新') await sleep(20, null, { signal: t.signal });
});
