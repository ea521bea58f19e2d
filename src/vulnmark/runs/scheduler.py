"""Run many jobs with a bound on how many are in flight."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from vulnmark.errors import Interrupted
from vulnmark.models.messages import OutOfBudget
from vulnmark.runs.options import worker_count

T = TypeVar("T")

_STARTED_AT_ONCE = 8
_stops_at_once = ContextVar("stops_at_once", default=False)


@dataclass(eq=False)
class _Lane(Generic[T]):
    jobs: Iterator[T]
    index: int
    in_flight: int = 0
    started: int = 0


async def run_lanes(
    lanes: Iterable[Iterable[T]],
    work: Callable[[T], Awaitable[None]],
    workers: int,
    should_stop: Callable[[], bool] = lambda: False,
    share_done: Callable[[int, int], float] = lambda lane, started: 0.0,
) -> None:
    """Await `work` for every job, at most `workers` at once. Jobs are drawn lazily.

    A lane is one model's jobs. A free worker serves the lane with the fewest in flight, so that a
    slow model cannot come to hold every worker. Once `should_stop` holds, no new job starts.
    With `share_done`, the lane that is least far along comes first.
    A job that the budget stops is left undone.
    """
    open_lanes = [_Lane(iter(jobs), index) for index, jobs in enumerate(lanes)]

    async def worker() -> None:
        while open_lanes and not should_stop():
            lane = min(
                open_lanes,
                key=lambda each: (share_done(each.index, each.started), each.in_flight, each.started),
            )
            for job in lane.jobs:
                lane.in_flight += 1
                lane.started += 1
                with suppress(OutOfBudget):
                    await work(job)
                lane.in_flight -= 1
                # Work that never waits must still let a signal through.
                await asyncio.sleep(0)
                break
            else:
                open_lanes.remove(lane)

    try:
        async with asyncio.TaskGroup() as group:
            for number in range(1, worker_count(workers) + 1):
                group.create_task(worker())
                # Workers that start as one stay in step, and each then waits for the CPU time of all.
                if number % _STARTED_AT_ONCE == 0:
                    await asyncio.sleep(0)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def run_blocking(main: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also from inside a running loop, such as a notebook's."""
    if not asyncio._get_running_loop():
        return asyncio.run(main)
    started: Future[asyncio.Task[T]] = Future()

    async def run() -> T:
        started.set_result(asyncio.create_task(main))
        return await started.result()

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, run()).result()
        except KeyboardInterrupt:
            started.result().get_loop().call_soon_threadsafe(started.result().cancel)
            raise


@contextmanager
def interruptible() -> Iterator[None]:
    """Around long work that never awaits and has nothing to save, so that a signal need not wait for it."""
    token = _stops_at_once.set(True)
    try:
        yield
    finally:
        _stops_at_once.reset(token)


def run_until_signalled(main: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, where Ctrl-C and SIGTERM cancel `main` and then raise `Interrupted`."""
    if threading.current_thread() is not threading.main_thread():
        return asyncio.run(main)
    received: list[int] = []
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(main)

        def cancel(number: int, _frame: object) -> None:
            if _stops_at_once.get():
                raise Interrupted(number)
            received.append(number)
            loop.call_soon_threadsafe(task.cancel)

        previous = {number: signal.signal(number, cancel) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            if not received:
                raise
            raise Interrupted(received[0]) from None
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
