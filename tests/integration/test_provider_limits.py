"""Limits on cost, concurrency and the size of a reply, on both tracks."""

import json
import time
from pathlib import Path

import pytest

from tests.support import toy_task
from tests.support.cli import vulnmark
from tests.support.provider_protocols import OPENROUTER_COST
from tests.support.provider_server import ProviderServer
from tests.support.review import FINDING, OUTPUT, statuses, suite_of, verdict
from vulnmark.limits import MIB

pytestmark = pytest.mark.integration

WORKERS = 4
FLAGS = ("-m", "acme/one", "-m", "acme/two", "--workers", WORKERS)


class Review:
    command = ("run", "suite.yml", *FLAGS, "--judge", "--judge-model", "acme/judge")
    results, calls = 8, 16

    def __init__(self):
        suite_of(4)

    def script(self, seen):
        time.sleep(0.05)
        return verdict() if seen.model == "acme/judge" else f"{FINDING}\nBy {seen.model}."

    def statuses(self):
        return statuses(OUTPUT)


class Repair:
    command = ("repair", "benchmark", *FLAGS, "--prompt-type", "advisory", "locate")
    results, calls = 4, 12

    def __init__(self):
        toy_task.make_toy_task("tasks")

    def script(self, seen):
        time.sleep(0.05)
        return toy_task.scripted([("list_files", {})], [("list_files", {})])(seen)

    def statuses(self):
        return [json.loads(path.read_text())["status"] for path in Path("results").glob("CVE-*.json")]


@pytest.fixture(params=[Review, Repair])
def track(request):
    return request.param()


def test_a_run_stops_at_its_budget_and_is_resumed_with_no_call_made_twice(track):
    affordable = 2.5
    one_at_a_time = (*track.command, "--provider-concurrency", 1)
    with ProviderServer(track.script) as server:
        first = vulnmark(*one_at_a_time, "--max-cost", affordable * OPENROUTER_COST, env=server.env)
        assert "Stopped at --max-cost" in first.stdout + first.stderr
        # A call that cannot be paid for is not started, but an attempt that has begun may pass it by one.
        assert abs(len(server.requests) - affordable) < 1
        assert set(track.statuses()) <= {"completed"}
        second = vulnmark(*one_at_a_time, env=server.env)
    assert (second.returncode, track.statuses()) == (0, ["completed"] * track.results)
    assert (len(server.requests), server.most_in_flight) == (track.calls, 1)


def test_auto_sends_several_requests_at_once(track):
    with ProviderServer(track.script) as server:
        vulnmark(*track.command, env=server.env)
    assert 1 < server.most_in_flight <= WORKERS


def test_a_50_mb_reply_is_an_error_and_is_not_stored(track):
    with ProviderServer(lambda seen: "x" * 50 * MIB) as server:
        vulnmark(*track.command, "--provider-concurrency", 1, env=server.env)
    assert (track.statuses(), len(server.requests)) == (["model_error"] * track.results, track.results)
    written = "".join(path.read_text() for path in Path("results").rglob("*") if path.is_file())
    assert "larger than the limit of 16 MiB" in written
    assert len(written) < MIB
