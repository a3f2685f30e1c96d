"""The modes of Redis's own redis-cli."""

import os
import re
import subprocess

import pytest

from processes import running
from waiting import PATIENCE


@pytest.fixture
def command(url):
    return [os.environ["REDIS_CLI"], "--no-auth-warning", "-u", url]


@pytest.fixture
def cli(command, client):
    client.flushall()

    def run(*arguments, stdin=""):
        done = subprocess.run(
            [*command, *arguments],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    return run


def store_small_and_big_keys(client):
    """Returns the size of the big key of each type."""
    for name, size in [("small", 2), ("big", 300)]:
        members = {f"member{number}": number for number in range(size)}
        client.set(f"{name}:string", "x" * size)
        client.rpush(f"{name}:list", *members)
        client.sadd(f"{name}:set", *members)
        client.hset(f"{name}:hash", mapping=members)
        client.zadd(f"{name}:zset", members)
        for member in members:
            client.xadd(f"{name}:stream", {"member": member})
    return dict.fromkeys(["string", "list", "set", "hash", "zset", "stream"], size)


def biggest(report):
    rows = re.findall(r'Biggest +(\w+) found "big:\1" has (\d+)', report)
    return {kind: int(size) for kind, size in rows}


def test_pipe_and_scan(cli):
    keys = [f"商品:{number}" for number in range(5000)]
    loaded = cli("--pipe", stdin="".join(f"SET {key} 1\r\n" for key in keys))
    assert loaded.endswith("errors: 0, replies: 5000\n")
    assert set(cli("--scan").split()) == set(keys)
    assert set(cli("--scan", "--pattern", "商品:499?").split()) == set(keys[4990:])


def test_bigkeys(cli, client):
    sizes = store_small_and_big_keys(client)
    report = cli("--bigkeys")
    assert "Sampled 12 keys" in report
    assert biggest(report) == sizes


def test_memkeys(cli, client):
    sizes = {kind: client.memory_usage(f"big:{kind}") for kind in store_small_and_big_keys(client)}
    assert min(sizes.values()) > 300
    assert biggest(cli("--memkeys")) == sizes


def test_stat(command, client):
    client.flushall()
    client.mset({"a": 1, "b": 2, "c": 3})
    # It runs until it is stopped, and prints at once only to a terminal.
    reader, terminal = os.openpty()
    with open(reader) as screen, running(*command, "--stat", "-i", "0.05", stdout=terminal):
        os.close(terminal)
        rows = [screen.readline() for _ in range(4)]
    assert rows[1].split()[:4] == ["keys", "mem", "clients", "blocked"]
    assert re.match(r"3 +[\d.]+[KM] +[1-9]\d* +\d+ +[1-9]\d* \(\+[1-9]\d*\) +[1-9]", rows[3])


def test_latency(cli):
    least, most, mean, samples = map(float, cli("--latency", "-i", "0.2").split()[:4])
    assert 0 <= least <= mean <= most
    assert samples >= 1


def test_eval(cli, client, tmp_path):
    script = tmp_path / "greet.lua"
    script.write_text("return {redis.call('APPEND', KEYS[1], ARGV[1]), cjson.encode({n = #ARGV})}")
    assert cli("--eval", script, "greeting", ",", "你好", "x") == '6\n{"n":2}\n'
    assert client.get("greeting") == "你好"
