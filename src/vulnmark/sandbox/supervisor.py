"""Process 1 of every sandbox: write the files, run the command within its caps, and report.

This file runs inside, on any Python from 3.8 on, with the standard library alone. It reads
one job from standard input and stops everything when that closes, so nothing outlives vulnmark.

Importing `json` would add a quarter to the start of every run. So the job comes in `marshal` format,
and the outcome leaves as a Python literal, which the outer end can read without running anything.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import resource
import select
import signal
import socket
import sys
import time

# Importing `typing` would add a tenth to the start of every run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

REPORT_SOCKET = "/tmp/.report"
POLL_SECONDS = 0.1
KEPT_OUTPUT_BYTES = 32 * 1024
MOST_REPORTS = 64
BYTES_PER_INODE = 4096
PR_SET_DUMPABLE = 4


def write_file(path: str, content: bytes | None) -> None:
    if os.path.isdir(path):
        call("rm", "-rf", path)
    if content is not None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(content)
    elif os.path.lexists(path):
        os.unlink(path)


def call(*argv: str) -> None:
    if os.waitpid(os.posix_spawnp(argv[0], argv, {"PATH": os.defpath}), 0)[1]:
        raise OSError(f"{argv[0]} failed")


def become_command(job: dict[str, Any], output: int) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        # These are backstops for the time between two polls.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (job["caps"]["memory_bytes"] * 4,) * 2)
        if job["limit_processes"]:
            resource.setrlimit(resource.RLIMIT_NPROC, (job["caps"]["processes"] + 32,) * 2)
        os.chdir(job["cwd"])
        os.execvpe(job["argv"][0], job["argv"], {**job["env"], "VULNMARK_REPORT": REPORT_SOCKET})
    except (OSError, ValueError) as error:
        os.write(2, f"cannot start {job['argv'][0]}: {error}\n".encode())
    os._exit(127)


def disk_used(mounts: list[str]) -> int:
    return sum(
        (usage.f_blocks - usage.f_bfree) * usage.f_frsize + (usage.f_files - usage.f_ffree) * BYTES_PER_INODE
        for usage in map(os.statvfs, mounts)
    )


def threads_and_memory() -> tuple[int, int]:
    threads = pages = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            threads += int(fields[17])
            pages += int(fields[21])
        except (OSError, IndexError):
            continue
    return threads, pages * resource.getpagesize()


class Watch:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.head = self.tail = b""
        self.output_bytes = self.report_bytes = 0
        self.reports: dict[int, bytearray] = {}
        self.connections: list[socket.socket] = []
        self.listener = socket.socket(socket.AF_UNIX)
        write_file(REPORT_SOCKET, None)
        self.listener.bind(REPORT_SOCKET)
        self.listener.listen()
        self.output, command_output = os.pipe()
        self.child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.open = [0, self.output, self.child_ended, self.listener.fileno()]
        self.disk_at_start = disk_used(job["writable"])
        self.started = self.polled = time.monotonic()
        self.pid = os.fork()
        if not self.pid:
            become_command(job, command_output)
        os.close(command_output)

    def read_ready(self, seconds: float) -> bool:
        ready = select.select(self.open, [], [], seconds)[0]
        for descriptor in ready:
            if descriptor == self.listener.fileno():
                self.accept()
            else:
                self.take(descriptor, os.read(descriptor, 1 << 16))
        return bool(ready)

    def accept(self) -> None:
        connection = self.listener.accept()[0]
        self.connections.append(connection)
        self.open.append(connection.fileno())
        self.reports[connection.fileno()] = bytearray()
        if len(self.reports) == MOST_REPORTS:
            self.open.remove(self.listener.fileno())

    def take(self, descriptor: int, chunk: bytes) -> None:
        if descriptor == 0:
            os._exit(1)
        if not chunk:
            self.open.remove(descriptor)
        elif descriptor == self.output:
            self.output_bytes += len(chunk)
            room = KEPT_OUTPUT_BYTES - len(self.head)
            self.head += chunk[:room]
            self.tail = (self.tail + chunk[room:])[-KEPT_OUTPUT_BYTES:]
        elif descriptor in self.reports:
            self.report_bytes += len(chunk)
            self.reports[descriptor] += chunk

    def exit_code(self) -> int | None:
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == self.pid:
                return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
            if not pid:
                return None

    def cap_reached(self) -> str | None:
        caps, now = self.job["caps"], time.monotonic()
        if max(self.output_bytes, self.report_bytes // 4) > caps["output_bytes"]:
            return "output"
        if now - self.polled < POLL_SECONDS:
            return None
        self.polled = now
        threads, memory = threads_and_memory()
        reached = {
            "processes": threads > caps["processes"],
            "memory": memory > caps["memory_bytes"],
            "disk": disk_used(self.job["writable"]) - self.disk_at_start > caps["disk_bytes"],
            "time": now - self.started > caps["seconds"],
        }
        return next((cap for cap, is_reached in reached.items() if is_reached), None)

    def result(self) -> dict[str, Any]:
        exit_code = cap = None
        while exit_code is None and cap is None:
            self.read_ready(POLL_SECONDS)
            exit_code, cap = self.exit_code(), self.cap_reached()
        seconds = time.monotonic() - self.started
        try:  # noqa: SIM105
            os.kill(-1, signal.SIGKILL)
        except ProcessLookupError:
            pass
        while cap is None and self.read_ready(0):
            pass
        left_out = self.output_bytes - len(self.head) - len(self.tail)
        gap = f"\n[{left_out} bytes left out]\n".encode() if left_out else b""
        return {
            "exit_code": exit_code,
            "output": (self.head + gap + self.tail).decode(errors="replace"),
            "reports": [bytes(report) for report in self.reports.values()],
            "cap": cap,
            "seconds": seconds,
        }


def main() -> None:
    if os.getpid() != 1:
        sys.exit("the supervisor must be process 1 of its own namespace")
    # The command runs as the same user, and must not reach this process's memory or descriptors.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    job = marshal.load(sys.stdin.buffer)
    os.makedirs(job["env"]["HOME"], exist_ok=True)
    if job["copy_from"]:
        entries = [os.path.join(job["copy_from"], name) for name in os.listdir(job["copy_from"])]
        if entries:
            call("cp", "-dR", "--preserve=mode,timestamps", *entries, "/workspace")
    for folder, start in map(os.path.split, job["stale"]):
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            if name.startswith(start):
                os.unlink(os.path.join(folder, name))
    # Deletions go first: a new file may take the place of a folder, or the reverse.
    for path, content in sorted(job["files"].items(), key=lambda file: file[1] is not None):
        write_file(path, content)
    print("started", flush=True)
    print(ascii(Watch(job).result()), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
