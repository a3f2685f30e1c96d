"""A scrape by Debian's prometheus-redis-exporter."""

import http.client
import os
import socket

from processes import running
from waiting import PATIENCE, wait_for


def scrape(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    except ConnectionRefusedError:
        return None
    finally:
        connection.close()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def test_a_scrape_reports_what_the_server_holds_and_did(url, client):
    client.flushall()
    client.config_resetstat()
    client.set("page", "首页", ex=600)
    client.mget("page", "missing")
    client.xadd("orders", {"item": "茶"})
    client.xgroup_create("orders", "packers", id="0")
    client.xreadgroup("packers", "ada", {"orders": ">"})

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [f"--redis.addr={url}", f"--web.listen-address=127.0.0.1:{port}"]
    options += ["--check-keys=pa*", "--check-streams=orders", "--include-config-metrics"]
    with running(os.environ["REDIS_EXPORTER"], *options):
        metrics = wait_for(lambda: scrape(port))

    group = 'db="db0",group="packers",stream="orders"'
    expected = {
        "redis_up": 1,
        'redis_exporter_last_scrape_error{err=""}': 0,
        'redis_db_keys{db="db0"}': 2,
        'redis_db_keys_expiring{db="db0"}': 1,
        'redis_db_keys{db="db15"}': 0,
        'redis_commands_total{cmd="mget"}': 1,
        "redis_keyspace_misses_total": 1,
        "redis_evicted_keys_total": 0,
        "redis_connected_slaves": 0,
        "redis_loading_dump_file": 0,
        "redis_config_maxmemory": 0,
        'redis_key_size{db="db0",key="page"}': 6,
        'redis_stream_length{db="db0",stream="orders"}': 1,
        f"redis_stream_group_messages_pending{{{group}}}": 1,
        f'redis_stream_group_consumer_messages_pending{{consumer="ada",{group}}}': 1,
    }
    assert {name: metrics.get(name) for name in expected} == expected
    for name in ["memory_used_bytes", "memory_used_rss_bytes", "connected_clients"]:
        assert metrics[f"redis_{name}"] > 0
    assert {"redis_slowlog_length", "redis_cpu_user_seconds_total"} <= metrics.keys()
