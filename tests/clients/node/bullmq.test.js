import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test } from 'node:test';
import { FlowProducer, Queue, QueueEvents, Worker } from 'bullmq';

const connection = { url: process.env.REDIS_URL };

/** A new queue, with a listener for its events, and a way to start its worker. */
async function openQueue(t) {
  const name = randomUUID();
  const open = (part) => {
    t.after(() => part.close());
    return part;
  };
  const queue = open(new Queue(name, { connection }));
  const events = open(new QueueEvents(name, { connection, lastEventId: '0' }));
  await events.waitUntilReady();
  return {
    queue,
    open,
    work: (processor) => open(new Worker(name, processor, { connection })),
    finished: (job) => job.waitUntilFinished(events),
  };
}

test('jobs run once each, by priority', async (t) => {
  const { queue, work, finished } = await openQueue(t);
  const priorities = [5, 1, 4, 2, 3];
  const jobs = await queue.addBulk(
    priorities.map((priority) => ({ name: '邮件', data: { priority }, opts: { priority } })),
  );
  const order = [];
  work(async (job) => {
    order.push(job.data.priority);
    return `${job.name}${job.data.priority}`;
  });

  assert.deepEqual(await Promise.all(jobs.map(finished)), priorities.map((n) => `邮件${n}`));
  assert.deepEqual(order, [1, 2, 3, 4, 5]);
  assert.equal(await queue.getCompletedCount(), 5);
  assert.equal(await queue.getWorkersCount(), 1);
});

test('a delayed job waits, fails, and is retried', async (t) => {
  const { queue, work, finished } = await openQueue(t);
  work(async (job) => {
    if (job.attemptsMade < 2) throw new Error('not yet');
    return { attemptsMade: job.attemptsMade, time: Date.now() };
  });
  const job = await queue.add('retry', {}, { delay: 200, attempts: 3, backoff: 100 });

  const { attemptsMade, time } = await finished(job);
  assert.equal(attemptsMade, 2);
  assert.ok(time >= job.timestamp + 400);
});

test("a flow's parent gets its children's results", async (t) => {
  const { queue, open, work, finished } = await openQueue(t);
  work(async (job) => job.data.price ?? Object.values(await job.getChildrenValues()).reduce((a, b) => a + b));
  const queueName = queue.name;
  const children = [10, 20, 12].map((price) => ({ name: 'item', queueName, data: { price } }));
  const flow = await open(new FlowProducer({ connection })).add({ name: 'total', queueName, data: {}, children });

  assert.equal(await finished(flow.job), 42);
});
