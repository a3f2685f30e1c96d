import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio
from redis.cache import CacheConfig

from waiting import PATIENCE, wait_for

each_protocol = pytest.mark.parametrize("protocol", [2, 3])


def connect(url, protocol, library=redis, **options):
    return library.Redis.from_url(
        url, protocol=protocol, decode_responses=True, socket_timeout=PATIENCE, **options
    )


@each_protocol
def test_workers_drain_a_stream_into_a_leaderboard(url, protocol, key):
    client = connect(url, protocol)
    client.xgroup_create(key, "scorers", id="0", mkstream=True)
    with client.pipeline(transaction=False) as pipeline:
        for number in range(300):
            pipeline.xadd(key, {"player": f"玩家{number % 3}", "points": number % 3 + 0.5})
        pipeline.execute()

    def work(name):
        while reply := client.xreadgroup("scorers", name, {key: ">"}, count=7):
            entries = reply[0][1] if protocol == 2 else reply[key][0]
            with client.pipeline() as transaction:
                for entry_id, fields in entries:
                    transaction.zincrby(f"{key}:board", fields["points"], fields["player"])
                    transaction.xack(key, "scorers", entry_id)
                transaction.execute()

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(work, "abcd"))
    board = client.zrevrange(f"{key}:board", 0, -1, withscores=True)
    assert list(map(tuple, board)) == [("玩家2", 250), ("玩家1", 150), ("玩家0", 50)]
    assert client.xpending(key, "scorers")["pending"] == 0


@each_protocol
def test_no_update_is_lost_under_a_lock_or_a_watch(url, protocol, key):
    client = connect(url, protocol)
    client.mset({f"{key}:locked": 0, f"{key}:watched": 0})

    def add_watched(transaction):
        count = int(transaction.get(f"{key}:watched"))
        transaction.multi()
        transaction.set(f"{key}:watched", count + 1)

    def add_both(_):
        with client.lock(key, timeout=PATIENCE, sleep=0.005):
            client.set(f"{key}:locked", int(client.get(f"{key}:locked")) + 1)
        client.transaction(add_watched, f"{key}:watched")

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_both, range(100)))
    assert client.mget(f"{key}:locked", f"{key}:watched") == ["100", "100"]


@each_protocol
def test_asyncio_publish_and_subscribe(url, protocol, key):
    async def exchange():
        async with connect(url, protocol, redis.asyncio) as client, client.pubsub() as subscriber:
            await subscriber.subscribe(key)
            assert (await subscriber.get_message(timeout=PATIENCE))["type"] == "subscribe"
            await client.publish(key, "你好")
            return await subscriber.get_message(timeout=PATIENCE)

    assert asyncio.run(exchange())["data"] == "你好"


def test_a_client_side_cache_is_invalidated(url, client, key):
    caching = connect(url, 3, cache_config=CacheConfig())
    client.set(key, "old")
    assert caching.get(key) == "old"
    assert caching.get_cache().size == 1
    client.set(key, "新")
    wait_for(lambda: caching.get(key) == "新")
