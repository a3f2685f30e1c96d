import sys
from pathlib import Path

import pytest
from celery import chord

import jobs
from processes import running
from waiting import PATIENCE, wait_for


@pytest.fixture(scope="module", autouse=True)
def worker():
    command = [sys.executable, "-m", "celery", "-A", "jobs", "worker", "-c", "2", "-n", "tester@"]
    with running(*command, "--without-mingle", cwd=Path(__file__).parent):
        yield


def test_a_chord_gathers_its_results():
    result = chord(jobs.square.s(number) for number in range(20))(jobs.report.s())
    assert result.get(timeout=PATIENCE) == "合计 2470"


def test_a_task_with_a_priority_is_retried():
    assert jobs.succeed_on_third_try.apply_async(priority=6).get(timeout=PATIENCE) == 2


def test_a_failure_reaches_the_caller():
    with pytest.raises(TypeError):
        jobs.square.delay("text").get(timeout=PATIENCE)


def test_the_worker_answers_a_broadcast():
    [replies] = wait_for(lambda: jobs.app.control.ping(timeout=2, limit=1))
    assert list(replies.values()) == [{"ok": "pong"}]
