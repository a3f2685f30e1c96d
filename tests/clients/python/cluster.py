"""Four cluster clients work on examples/cluster through a reshard and the death of a primary.

Usage: cluster.py SERVER REDIS-CLI MAVEN-COMMAND...
With CLUSTER_ROUNDS=N it is the long form: N reshards of 1,000 slots, and then N deaths.

The clients are in cluster_load.py and the Java package `cluster`. Each repeats a few jobs, taking
the hash tags in turn, and writes a line a step in the job's journal: when the step began and ended,
and its replies or its error. All the judging is done here.

counter, script, pipeline   Increment keys with that tag.
replica                     Increments a key, and reads it from a replica until it has arrived.
channel, shard              Publish the tag, and count how often a subscriber has received it.
confirmed                   Adds the step's number to a set, and gives the reply to WAIT.
"""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import redis
from redis.crc import key_slot

from failover import eventually, spawn
from processes import running

HERE = Path(__file__).resolve().parent
COMMON_JOBS = ["counter", "script", "pipeline", "replica", "channel"]
CLIENTS = ["jedis", "lettuce", "spring", "redis-py"]
# Spring Data Redis has neither WAIT nor shard channels.
JOBS = [
    *itertools.product(CLIENTS, COMMON_JOBS),
    *itertools.product(set(CLIENTS) - {"spring"}, ["shard", "confirmed"]),
]
SCRIPT = "return {redis.call('INCR', KEYS[1]), redis.call('INCR', KEYS[2])}"
ROUNDS = int(os.environ.get("CLUSTER_ROUNDS", "1"))
MOVED_SLOTS = 1000 if "CLUSTER_ROUNDS" in os.environ else 40
# Enough keys in a slot that clients meet it half moved.
BALLAST = 200
# The node timeout, two seconds, and what the clients take to refresh their maps and try again.
RESUME_MILLIS = 2000 + 2000 + 2000


def tag_in(slot):
    return next(tag for n in itertools.count() if key_slot((tag := f"{{{n}}}").encode()) == slot)


# The first primary's lowest slots go to and from the second, which is then killed.
MOVING_TAGS = [tag_in(MOVED_SLOTS * n // 10) for n in range(10)]
DOOMED_TAG, STEADY_TAG = tag_in(8000), tag_in(16000)
TAGS = [*MOVING_TAGS, tag_in(5000), DOOMED_TAG, STEADY_TAG]


class Step(NamedTuple):
    number: int
    started: int
    ended: int
    outcome: str

    @property
    def has_failed(self):
        return self.outcome.startswith("error")


def now():
    return time.time_ns() // 1_000_000


def free_ports(count):
    """The first of some consecutive ports."""
    for _ in range(100):
        with contextlib.suppress(OSError, OverflowError), contextlib.ExitStack() as probes:
            first = probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in range(first + 1, first + count):
                probes.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
    sys.exit("cluster: found no free ports")


class Cluster:
    def __init__(self, stack, server, cli):
        self.stack, self.server, self.cli = stack, server, cli
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.first = free_ports(8)
        script = HERE.parents[2] / "examples/cluster/run"
        command = [script, "--port", str(self.first), "--dir", self.folder]
        options = {"env": os.environ | {"OCHRE_SERVER": server}, "stdout": subprocess.PIPE}
        self.script = stack.enter_context(running(*command, **options))
        assert b"is ready" in self.script.stdout.readline()
        stack.push(self.show_logs_after_failure)
        self.nodes = {
            port: redis.Redis("127.0.0.1", port, decode_responses=True)
            for port in range(self.first, self.first + 6)
        }
        self.restarted = []

    def show_logs_after_failure(self, failure, *_):
        for log in sorted(self.folder.glob("*/output.log")) if failure else []:
            print(log, log.read_text()[-1500:], sep="\n", file=sys.stderr)

    def ports_serving(self, tag):
        """The primary, and then its replicas."""
        slot = key_slot(tag.encode())
        ranges = self.nodes[self.first].execute_command("CLUSTER", "SLOTS")
        return next([node[1] for node in it[2:]] for it in ranges if it[0] <= slot <= it[1])

    def primary(self, tag):
        return self.nodes[self.ports_serving(tag)[0]]

    def manage(self, action, *options):
        command = [self.cli, "--cluster", action, f"127.0.0.1:{self.first}", *map(str, options)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr

    def reshard(self, source, target):
        giver, taker = (node.execute_command("CLUSTER", "MYID") for node in (source, target))
        options = ["--cluster-slots", MOVED_SLOTS, "--cluster-pipeline", 4, "--cluster-yes"]
        self.manage("reshard", "--cluster-from", giver, "--cluster-to", taker, *options)

    def restart(self, port):
        with (self.folder / f"{port}/output.log").open("a") as log:
            command = [self.server, self.folder / f"{port}/redis.conf"]
            self.restarted.append(spawn(self.stack, command, stdout=log, stderr=log))

    def stop(self):
        pids = {node.info()["process_id"] for node in self.nodes.values()}
        # Not SIGINT, which a script cannot catch if it was started in the background.
        self.script.terminate()
        self.script.wait(60)
        for pid in pids - {process.pid for process in self.restarted}:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, 0)
                sys.exit(f"cluster: the script has left process {pid} running")


class Load:
    def __init__(self, stack, port, maven):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        environment = os.environ | {
            "CLUSTER_PORT": str(port),
            "CLUSTER_JOURNALS": str(self.folder),
            "CLUSTER_TAGS": " ".join(TAGS),
            "CLUSTER_DOOMED_TAG": DOOMED_TAG,
            "CLUSTER_STEADY_TAG": STEADY_TAG,
            "CLUSTER_SCRIPT": SCRIPT,
        }
        commands = [[*maven, "test", "-Dtest=Load"], [sys.executable, HERE / "cluster_load.py"]]
        self.processes = [spawn(stack, command, env=environment) for command in commands]

    def steps(self, client, job, since=0):
        journal = self.folder / f"{client}.{job}"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        rows = enumerate(line.split(" ", 2) for line in lines)
        steps = (Step(n, int(started), int(ended), rest) for n, (started, ended, rest) in rows)
        return [step for step in steps if step.started > since]

    def await_clean_pass(self):
        """Until each job has been through all the tags without an error."""
        since = now()

        def has_passed(client, job):
            assert all(it.poll() is None for it in self.processes), "a client has ended too soon"
            steps = self.steps(client, job, since)[-len(TAGS) :]
            return len(steps) == len(TAGS) and not any(step.has_failed for step in steps)

        for client, job in JOBS:
            eventually(f"{client}'s {job} works", lambda it=(client, job): has_passed(*it))

    def check_exact(self):
        for client, job in JOBS:
            for step in self.steps(client, job):
                allowed = {"0", "1"} if job == "confirmed" else {str(step.number // len(TAGS) + 1)}
                assert set(step.outcome.split()) <= allowed, f"{client}'s {job}: {step}"

    def first_write_to_doomed(self, client, since):
        # A reply that was on its way at the death does not count.
        served = (it for it in self.steps(client, "counter") if it.ended > since + 500)
        doomed = (it for it in served if TAGS[it.number % len(TAGS)] == DOOMED_TAG)
        return next((step.ended for step in doomed if not step.has_failed), None)

    def stop(self):
        (self.folder / "stop").touch()
        assert [process.wait(60) for process in self.processes] == [0, 0], "a client has failed"


def reshard(cluster, load):
    ends = [cluster.primary(MOVING_TAGS[0]), cluster.primary(DOOMED_TAG)]
    for tag in MOVING_TAGS:
        ends[0].mset({f"{tag}ballast:{n}": n for n in range(BALLAST)})
    for _ in range(ROUNDS):
        started = now()
        cluster.reshard(*ends)
        print(f"{MOVED_SLOTS} slots moved in {now() - started} ms")
        assert all(cluster.primary(tag) is ends[1] for tag in MOVING_TAGS)
        load.await_clean_pass()
        ends.reverse()
    load.check_exact()
    assert any("errorstat_ASK" in node.info("errorstats") for node in ends), "no ASK was met"
    reads = {"master": 0, "slave": 0}
    for node in cluster.nodes.values():
        reads[node.role()[0]] += node.info("commandstats").get("cmdstat_get", {}).get("calls", 0)
    assert reads["slave"] > 4 * reads["master"], reads


def kill_a_primary(cluster, load):
    old, new = cluster.ports_serving(DOOMED_TAG)
    os.kill(cluster.nodes[old].info()["process_id"], signal.SIGKILL)
    died = now()
    for client in CLIENTS:
        resumed = eventually(
            f"{client} writes again", lambda it=client: load.first_write_to_doomed(it, died)
        )
        print(f"{client} wrote again {resumed - died} ms after the primary's death")
        assert resumed - died < RESUME_MILLIS
    cluster.restart(old)
    eventually("it is back as a replica", lambda: cluster.ports_serving(DOOMED_TAG) == [new, old])
    load.await_clean_pass()


def check_nothing_is_lost(cluster, load):
    for client in (client for client, job in JOBS if job == "confirmed"):
        steps = load.steps(client, "confirmed")
        confirmed = {str(step.number) for step in steps if step.outcome == "1"}
        lost = confirmed - cluster.primary(DOOMED_TAG).smembers(f"{DOOMED_TAG}{client}:confirmed")
        assert confirmed, f"WAIT confirmed nothing for {client}"
        assert not lost, f"{client} has lost {lost}"
    for tag in MOVING_TAGS:
        values = cluster.primary(tag).mget(f"{tag}ballast:{n}" for n in range(BALLAST))
        assert values == [str(n) for n in range(BALLAST)]


def main(stack, server, cli, *maven):
    cluster = Cluster(stack, server, cli)
    load = Load(stack, cluster.first, maven)
    load.await_clean_pass()
    reshard(cluster, load)
    for _ in range(ROUNDS):
        kill_a_primary(cluster, load)
    load.stop()
    check_nothing_is_lost(cluster, load)
    cluster.manage("check")
    cluster.stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("cluster: told to stop"))
    with contextlib.ExitStack() as cleanup:
        main(cleanup, *sys.argv[1:])
