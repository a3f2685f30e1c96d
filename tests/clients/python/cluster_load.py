"""redis-py's share of the load that cluster.py puts on a cluster, which also explains the jobs."""

import contextlib
import itertools
import os
import threading
import time
from collections import Counter
from pathlib import Path

import redis
from redis.backoff import ConstantBackoff
from redis.cluster import LoadBalancingStrategy, RedisCluster
from redis.retry import Retry

PORT, JOURNALS = int(os.environ["CLUSTER_PORT"]), Path(os.environ["CLUSTER_JOURNALS"])
TAGS = os.environ["CLUSTER_TAGS"].split()
CONFIRMED_KEY = os.environ["CLUSTER_DOOMED_TAG"] + "redis-py:confirmed"
SHARD_CHANNEL = os.environ["CLUSTER_STEADY_TAG"] + "redis-py"
SCRIPT = os.environ["CLUSTER_SCRIPT"]
PAUSE_SECONDS, PATIENCE_SECONDS = 0.03, 10
FAILURES = (redis.RedisError, redis.RedisClusterException, TimeoutError)


def connect(**options):
    retry = Retry(ConstantBackoff(0.1), 10)
    return RedisCluster("127.0.0.1", PORT, retry=retry, decode_responses=True, **options)


def at_least(count, read):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (value := int(read() or 0)) < count:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{count} did not arrive")
        time.sleep(0.005)
    return value


def messages(publish, subscribe, receive):
    received, subscribed = Counter(), threading.Event()

    def listen():
        while True:
            with contextlib.suppress(*FAILURES), connect().pubsub() as subscriber:
                subscribe(subscriber)
                while True:
                    if message := receive(subscriber, timeout=1):
                        subscribed.set()
                        received[message["data"]] += 1
            time.sleep(0.1)

    def job(tag, _):
        before = received[tag]
        publish(tag)
        return [at_least(before + 1, lambda: received[tag])]

    threading.Thread(target=listen, daemon=True).start()
    assert subscribed.wait(60)
    return job


def jobs():
    client = connect()
    reader = connect(load_balancing_strategy=LoadBalancingStrategy.ROUND_ROBIN_REPLICAS)

    def script(tag, _):
        # redis-py gives up on TRYAGAIN after half a second, and a slot can take longer to move.
        for _ in range(20):
            try:
                return client.eval(SCRIPT, 2, f"{tag}redis-py:left", f"{tag}redis-py:right")
            except redis.exceptions.ClusterError as error:
                if error.args != ("TTL exhausted.",):
                    raise
        raise TimeoutError("the slot is still moving")

    def pipeline(tag, _):
        batch = client.pipeline()
        for other in TAGS[::4]:
            batch.incr(f"{other}redis-py:pipeline:{tag}")
        return batch.execute()

    def replica(tag, _):
        key = f"{tag}redis-py:replica"
        return [at_least(client.incr(key), lambda: reader.get(key))]

    def confirmed(_, step):
        # WAIT speaks only for the writes of its own connection.
        node = client.get_redis_connection(client.get_node_from_key(CONFIRMED_KEY))
        batch = node.pipeline(transaction=False).sadd(CONFIRMED_KEY, step).wait(1, 200)
        return batch.execute()[1:]

    return {
        "counter": lambda tag, _: [client.incr(f"{tag}redis-py:counter")],
        "script": script,
        "pipeline": pipeline,
        "replica": replica,
        "confirmed": confirmed,
        "channel": messages(
            lambda tag: client.publish("redis-py", tag),
            lambda subscriber: subscriber.subscribe("redis-py"),
            redis.cluster.ClusterPubSub.get_message,
        ),
        "shard": messages(
            lambda tag: client.spublish(SHARD_CHANNEL, tag),
            lambda subscriber: subscriber.ssubscribe(SHARD_CHANNEL),
            redis.cluster.ClusterPubSub.get_sharded_message,
        ),
    }


def repeat(name, job):
    with (JOURNALS / f"redis-py.{name}").open("w", buffering=1) as journal:
        for step, tag in enumerate(itertools.cycle(TAGS)):
            if (JOURNALS / "stop").exists():
                return
            started = time.time_ns() // 1_000_000
            try:
                outcome = " ".join(map(str, job(tag, step)))
            except FAILURES as error:
                outcome = f"error {error!r} {error}"
            print(started, time.time_ns() // 1_000_000, outcome, file=journal)
            time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    for named_job in jobs().items():
        threading.Thread(target=repeat, args=named_job).start()
