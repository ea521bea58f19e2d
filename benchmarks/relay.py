"""What the relay adds to a call and to a stream, timed by a program in a live sandbox."""

import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from unittest.mock import patch

from aiohttp import web

from benchmarks.harness import Bench, Benchmark, Row
from vulnmark.agents.attempt_limits import AttemptLimits
from vulnmark.agents.programs.log import ProgramLog
from vulnmark.agents.relay.relay import Relay
from vulnmark.files import bundled
from vulnmark.models.ledger import CallPolicy
from vulnmark.models.messages import Settings
from vulnmark.models.pool import ModelPool
from vulnmark.models.routed import RoutedModel
from vulnmark.runs.budget import Budget
from vulnmark.sandbox.choose import SandboxChoice
from vulnmark.tasks.build import open_builder
from vulnmark.tasks.live import open_live
from vulnmark.tasks.task import select_tasks

_TASK = "CVE-2025-43859"
_EVENT_GAP_S = 0.05
_TARGET_MS = 5
# Ten turns of a conversation, in about 45 KB. Both ends read the same machine's clock.
_CLIENT = """
import http.client, json, sys, time
port, count, is_stream = map(int, sys.argv[1:])
messages = [{"role": "user", "content": "Mend it. " * 500}]
for turn in range(10):
    call = {"id": str(turn), "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    messages.append({"role": "assistant", "tool_calls": [call]})
    messages.append({"role": "tool", "tool_call_id": str(turn), "content": "output; " * 500})
body = json.dumps({"model": "m", "messages": messages, "stream": is_stream and count}).encode()
connection, seconds = http.client.HTTPConnection("127.0.0.1", port), []
for _ in range(1 if is_stream else count):
    started = time.monotonic()
    connection.request("POST", "/v1/chat/completions", body)
    response = connection.getresponse()
    assert response.status == 200
    for line in response if is_stream else ():
        if b'"sent"' in line:
            seconds.append(time.monotonic() - json.loads(line[5:])["sent"])
    if not is_stream:
        response.read()
        seconds.append(time.monotonic() - started)
print(json.dumps(seconds))
"""


async def _complete(request: web.Request) -> web.StreamResponse:
    usage = {"prompt_tokens": 11_000, "completion_tokens": 100}
    if not (events := json.loads(await request.read())["stream"]):
        choice = {"message": {"role": "assistant", "content": "Done. " * 60}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": usage})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(events):
        await asyncio.sleep(_EVENT_GAP_S)
        chunk = {"choices": [{"delta": {"content": "word "}}], "sent": time.monotonic()}
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
    last = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}
    await response.write(f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode())
    return response


@asynccontextmanager
async def _provider() -> AsyncIterator[int]:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def _timed(bench: Bench, count: int, is_stream: bool) -> tuple[list[float], list[float]]:
    """Milliseconds through the relay from inside the sandbox, and straight to the provider from outside."""
    tasks = select_tasks(bundled("tasks"), [_TASK])
    async with _provider() as port, open_builder(SandboxChoice("auto"), tasks) as builder:
        with patch.dict(os.environ, LOCAL_BASE_URL=f"http://127.0.0.1:{port}/v1"):
            pool = ModelPool(CallPolicy(), Budget(), lambda line: None)
        model, log = pool.get("local:m"), ProgramLog(bench.folder / "log.jsonl", "bench")
        assert isinstance(model, RoutedModel)
        relay = Relay(model, "chat", Settings(), count + 1, AttemptLimits(), log.bill)
        arguments = str(count), str(int(is_stream))
        async with open_live(await builder.build(tasks[0])) as live:
            inside = str(await live.listen(relay.serve))
            relayed = await live.run(["python", "-c", _CLIENT, inside, *arguments], 600, holds_core=False)
            await relay.close(10)
        await pool.close()
        log.close()
        bare = await asyncio.create_subprocess_exec(
            sys.executable, "-c", _CLIENT, str(port), *arguments, stdout=asyncio.subprocess.PIPE
        )
        printed = relayed.output, (await bare.communicate())[0]
    through, straight = ([1000 * each for each in json.loads(output)] for output in printed)
    return through, straight


def relayed_call(bench: Bench) -> Row:
    through, straight = map(statistics.median, asyncio.run(_timed(bench, bench.scaled(300), is_stream=False)))
    return Row(
        "a call of 45 KB from a sandbox through the relay, median",
        f"{through:.1f} ms",
        f"straight to the server {straight:.1f} ms",
        f"under {_TARGET_MS} ms more",
        through - straight < _TARGET_MS,
    )


def relayed_stream(bench: Bench) -> Row:
    through, straight = asyncio.run(_timed(bench, bench.scaled(100), is_stream=True))
    return Row(
        f"an event's way through the relay, in a stream of one every {1000 * _EVENT_GAP_S:.0f} ms",
        f"median {statistics.median(through):.1f} ms, slowest {max(through):.1f} ms",
        f"straight from the server {statistics.median(straight):.1f} ms",
        f"median under {_TARGET_MS} ms, and each before the next is sent",
        statistics.median(through) < _TARGET_MS and max(through) < 1000 * _EVENT_GAP_S,
    )


ROWS: dict[str, Benchmark] = {"relay": relayed_call, "relay-stream": relayed_stream}
