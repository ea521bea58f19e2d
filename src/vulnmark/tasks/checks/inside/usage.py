"""The CPU time and memory of every process in the sandbox but the supervisor and this one."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
RESET_PEAK = "5"


class Reading(NamedTuple):
    own_ticks: int
    ticks_of_ended_children: int
    resident_kb: int
    peak_kb: int


NEW_PROCESS = Reading(0, 0, 0, 0)


def other_processes() -> list[str]:
    return [pid for pid in os.listdir("/proc") if pid.isdigit() and int(pid) not in (1, os.getpid())]


def read_processes() -> dict[str, Reading]:
    readings = {}
    for pid in other_processes():
        # It may end at any moment.
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            user, system, *children = map(int, stat.read().rpartition(b")")[2].split()[11:15])
            with open(f"/proc/{pid}/status", "rb") as status:
                sizes = {line[:5]: int(line.split()[1]) for line in status if line.startswith(b"Vm")}
            readings[pid] = Reading(
                user + system, sum(children), sizes.get(b"VmRSS", 0), sizes.get(b"VmHWM", 0)
            )
    return readings


def all_ticks(readings: dict[str, Reading]) -> int:
    return sum(each.own_ticks + each.ticks_of_ended_children for each in readings.values())


class Meter:
    """What has been used since it was made, as of the last `update`."""

    def __init__(self) -> None:
        for pid in other_processes():
            with suppress(OSError), open(f"/proc/{pid}/clear_refs", "w") as file:
                file.write(RESET_PEAK)
        self.cpu_seconds = self.memory_mb = 0.0
        self._start = read_processes()
        self._ticks: dict[str, int] = {}

    def update(self) -> None:
        now, held_kb = read_processes(), 0
        for pid, reading in now.items():
            start = self._start.get(pid, NEW_PROCESS)
            self._ticks[pid] = reading.own_ticks - start.own_ticks
            peak_kb = reading.peak_kb if reading.peak_kb > start.peak_kb else reading.resident_kb
            held_kb += max(0, peak_kb - start.resident_kb)
        # The first misses a child that ends between two readings, the second one that nobody waits for.
        ticks = max(sum(self._ticks.values()), all_ticks(now) - all_ticks(self._start))
        self.cpu_seconds = max(self.cpu_seconds, ticks / TICKS_PER_SECOND)
        self.memory_mb = max(self.memory_mb, held_kb / 1024)
