"""Three stock Sentinels fail a primary over while the Spring shop runs on Lettuce and on Jedis.

Usage: failover.py SERVER SENTINEL MAVEN-COMMAND...
The shop's side is SentinelFailover.java. The two meet through the keys named below.
"""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import redis

GROUP, PASSWORD, CLIENTS = "shop", secrets.token_hex(), ["lettuce", "jedis"]
READY_KEY, DONE_KEY = "failover:ready", "failover:done"
PATIENCE_SECONDS = 170


def eventually(what, holds):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(redis.RedisError):
            if result := holds():
                return result
        time.sleep(0.05)
    sys.exit(f"Waited in vain until {what}")


def spawn(stack, command, **options):
    """In a process group of its own, so that Maven's JVMs end with it."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)

    def stop():
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    stack.callback(stop)
    return process


class Node:
    """A server or a Sentinel, with a folder and a configuration file that it may rewrite."""

    def __init__(self, stack, program, lines, password=None):
        self.stack, self.program = stack, program
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        own = ["bind 127.0.0.1", f"port {self.port}", f"dir {self.folder}", "logfile output.log"]
        (self.folder / "node.conf").write_text("\n".join([*own, *lines, ""]))
        self.client = redis.Redis("127.0.0.1", self.port, password=password, decode_responses=True)
        stack.push(self.show_log_after_failure)
        self.start()

    def start(self):
        self.process = spawn(self.stack, [self.program, self.folder / "node.conf"])
        eventually("it answers", lambda: self.client.info()["process_id"] == self.process.pid)

    def show_log_after_failure(self, failure, *_):
        if failure:
            print((self.folder / "output.log").read_text()[-3000:], file=sys.stderr)

    def follows(self, primary):
        info = self.client.info("replication")
        return info.get("master_port") == primary.port and info["master_link_status"] == "up"

    def digest(self):
        return self.client.execute_command("DEBUG", "DIGEST")


def start_servers(stack, program):
    lines = [f"requirepass {PASSWORD}", f"masterauth {PASSWORD}", "enable-debug-command local"]
    first = Node(stack, program, lines, PASSWORD)
    lines.append(f"replicaof 127.0.0.1 {first.port}")
    replicas = [Node(stack, program, lines, PASSWORD) for _ in range(2)]
    eventually("the replicas are linked", lambda: all(node.follows(first) for node in replicas))
    return [first, *replicas]


def start_sentinels(stack, program, primary):
    lines = [
        f"sentinel monitor {GROUP} 127.0.0.1 {primary.port} 2",
        f"sentinel auth-pass {GROUP} {PASSWORD}",
        f"sentinel down-after-milliseconds {GROUP} 2000",
        f"sentinel failover-timeout {GROUP} 5000",
    ]
    return [Node(stack, program, lines) for _ in range(3)]


def start_shops(stack, maven, sentinels):
    environment = os.environ | {
        "SPRING_DATA_REDIS_SENTINEL_MASTER": GROUP,
        "SPRING_DATA_REDIS_SENTINEL_NODES": ",".join(f"127.0.0.1:{it.port}" for it in sentinels),
        "SPRING_DATA_REDIS_PASSWORD": PASSWORD,
    }
    subprocess.run([*maven, "test-compile"], check=True)
    command = [*maven, "surefire:test", "-Dtest=SentinelFailover"]
    options = ["-Dspring.data.redis.client-type=", "-DtempDir=", "-Dsurefire.reportNameSuffix="]
    return [
        spawn(stack, command + [option + client for option in options], env=environment)
        for client in CLIENTS
    ]


def agreed_primary(servers, sentinels):
    views = [sentinel.client.sentinel_master(GROUP) for sentinel in sentinels]
    if all(view["num-slaves"] == view["num-other-sentinels"] == 2 for view in views):
        return next((it for it in servers if all(view["port"] == it.port for view in views)), None)
    return None


def main(stack, server, sentinel, *maven):
    servers = start_servers(stack, server)
    sentinels = start_sentinels(stack, sentinel, servers[0])
    shops = start_shops(stack, maven, sentinels)

    def ready_primary():
        assert all(shop.poll() is None for shop in shops), "a shop has ended too soon"
        node = agreed_primary(servers, sentinels)
        is_ready = node and node.client.scard(READY_KEY) == len(CLIENTS)
        return is_ready and node.client.wait(2, 1000) == 2 and node

    def new_primary():
        node = agreed_primary(servers, sentinels)
        return node is not old and node

    old = eventually("both shops are selling", ready_primary)
    old.process.kill()
    old.process.wait()
    new = eventually("the Sentinels have promoted a replica", new_primary)
    old.start()
    new.client.set(DONE_KEY, 1)
    assert [shop.wait(PATIENCE_SECONDS) for shop in shops] == [0, 0], "a shop has failed"
    for node in set(servers) - {new}:
        eventually("it follows the new primary", lambda node=node: node.follows(new))
        eventually("it has the same data", lambda node=node: node.digest() == new.digest())
    recorded = f"replicaof 127.0.0.1 {new.port}"
    eventually("its role is recorded", lambda: recorded in (old.folder / "node.conf").read_text())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("failover: told to stop"))
    with contextlib.ExitStack() as cleanup:
        main(cleanup, *sys.argv[1:])
