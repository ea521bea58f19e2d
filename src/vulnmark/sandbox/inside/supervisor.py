"""Process 1 of every sandbox: write the files, run the command within its caps, and report.

It reads one job from standard input and stops everything when that closes, so nothing outlives vulnmark.

Every run waits for this file's imports. So it takes the C modules beneath `ctypes`, `signal` and `socket`,
and does without `json`: the job comes in `marshal` format, and the outcome leaves as a Python literal,
which the outer end can read without running anything.
"""

from __future__ import annotations

import _ctypes
import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

REPORT_SOCKET = "/tmp/.report"
PROGRAMS_FOLDER = "/tmp/bin/"
POLL_SECONDS = 0.1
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


def write_files(job: dict[str, Any]) -> None:
    os.makedirs(job["env"]["HOME"], exist_ok=True)
    for folder, start in map(os.path.split, job["stale"]):
        for name in os.listdir(folder) if os.path.isdir(folder) else ():
            if name.startswith(start):
                os.unlink(os.path.join(folder, name))
    # Deletions go first: a new file may take the place of a folder, or the reverse.
    for path, content in sorted(job["files"].items(), key=lambda file: file[1] is not None):
        write_file(path, content)
        if content and path.startswith(PROGRAMS_FOLDER):
            os.chmod(path, 0o755)


def call(*argv: str) -> None:
    if os.waitpid(os.posix_spawnp(argv[0], argv, {"PATH": os.defpath}), 0)[1]:
        raise OSError(f"{argv[0]} failed")


def find_program(job: dict[str, Any]) -> str:
    """As `os.execvpe` would, which imports `warnings`."""
    name: str = job["argv"][0]
    for folder in () if "/" in name else job["env"]["PATH"].split(":"):
        if os.path.isfile(path := f"{folder}/{name}") and os.access(path, os.X_OK):
            return path
    if "/" not in name:
        raise OSError("no such program")
    return name


def become_command(job: dict[str, Any], output: int) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
        os.nice(job["niceness"])
        # These are backstops for the time between two polls.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (job["caps"]["memory_bytes"] * 4,) * 2)
        if job["limit_processes"]:
            resource.setrlimit(resource.RLIMIT_NPROC, (job["caps"]["processes"] + 32,) * 2)
        os.chdir(job["cwd"])
        os.execve(find_program(job), job["argv"], {**job["env"], "VULNMARK_REPORT": REPORT_SOCKET})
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


class Events:
    """What to call when a descriptor can be read or written. The end of a child also ends a wait."""

    def __init__(self, on_input: Callable[[], None]) -> None:
        child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        _signal.signal(_signal.SIGCHLD, lambda *_: None)
        self.readers: dict[int, Callable[[], object]] = {child_ended: lambda: os.read(child_ended, 1 << 16)}
        self.readers[0] = on_input
        self.writers: dict[int, Callable[[], object]] = {}

    def forget(self, descriptor: int) -> None:
        self.readers.pop(descriptor, None)
        self.writers.pop(descriptor, None)

    def wait(self, seconds: float | None) -> None:
        readable, writable, _ = select.select(self.readers, self.writers, [], seconds)
        due = [(self.readers, each, self.readers[each]) for each in readable]
        due += [(self.writers, each, self.writers[each]) for each in writable]
        for handlers, descriptor, handler in due:
            # An earlier handler may have closed the descriptor, and its number may be in use again.
            if handlers.get(descriptor) is handler:
                handler()


class Watch:
    """One command, from its start until it and all that it started have ended."""

    def __init__(self, job: dict[str, Any], events: Events, disk_at_start: int) -> None:
        self.job, self.events, self.disk_at_start = job, events, disk_at_start
        self.head = self.tail = b""
        self.output_bytes = self.report_bytes = 0
        self.reports: list[bytearray] = []
        self.open: set[int] = set()
        self.exit_code: int | None = None
        self.cap: str | None = None
        self.listener: Any = _socket.socket(_socket.AF_UNIX)
        write_file(REPORT_SOCKET, None)
        self.listener.bind(REPORT_SOCKET)
        self.listener.listen()
        self.open.add(self.listener.fileno())
        events.readers[self.listener.fileno()] = self.accept
        output, command_output = os.pipe()
        self.read_into(output, self.take_output)
        self.started = self.polled = time.monotonic()
        self.pid = os.fork()
        if not self.pid:
            become_command(job, command_output)
        os.close(command_output)

    def read_into(self, descriptor: int, take: Callable[[bytes], None]) -> None:
        def read() -> None:
            if chunk := os.read(descriptor, 1 << 16):
                take(chunk)
            else:
                self.stop_reading(descriptor)
                os.close(descriptor)

        self.open.add(descriptor)
        self.events.readers[descriptor] = read

    def stop_reading(self, descriptor: int) -> None:
        self.open.discard(descriptor)
        self.events.forget(descriptor)

    def accept(self) -> None:
        report = bytearray()

        def take(chunk: bytes) -> None:
            self.report_bytes += len(chunk)
            report.extend(chunk)

        self.reports.append(report)
        self.read_into(self.listener._accept()[0], take)
        if len(self.reports) == MOST_REPORTS:
            self.stop_reading(self.listener.fileno())

    def take_output(self, chunk: bytes) -> None:
        self.output_bytes += len(chunk)
        kept = self.job["caps"]["kept_output_bytes"] // 2
        room = kept - len(self.head)
        self.head += chunk[:room]
        self.tail = (self.tail + chunk[room:])[-kept:]

    def reap(self, options: int) -> int | None:
        """The command's exit code, if it is among the processes that have ended."""
        while True:
            try:
                pid, status = os.waitpid(-1, options)
            except ChildProcessError:
                return None
            if pid == self.pid and options:
                return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
            if not pid:
                return None

    def has_filled_disk(self) -> bool:
        return bool(disk_used(self.job["writable"]) - self.disk_at_start > self.job["caps"]["disk_bytes"])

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
            "disk": self.has_filled_disk(),
            "time": now - self.started > caps["seconds"],
        }
        return next((cap for cap, is_reached in reached.items() if is_reached), None)

    def has_ended(self) -> bool:
        self.exit_code, self.cap = self.reap(os.WNOHANG), self.cap_reached()
        return self.exit_code is not None or self.cap is not None

    def finish(self) -> dict[str, Any]:
        """End every process, and give the outcome."""
        seconds = time.monotonic() - self.started
        try:  # noqa: SIM105
            os.kill(-1, _signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.reap(0)
        while self.cap is None and (ready := select.select(self.open, [], [], 0)[0]):
            self.events.readers[ready[0]]()
        self.stop_reading(self.listener.fileno())
        self.listener.close()
        for descriptor in list(self.open):
            self.stop_reading(descriptor)
            os.close(descriptor)
        left_out = self.output_bytes - len(self.head) - len(self.tail)
        gap = f"\n[{left_out} bytes left out]\n".encode() if left_out else b""
        return {
            "exit_code": self.exit_code,
            "output": (self.head + gap + self.tail).decode(errors="replace"),
            "reports": [bytes(report) for report in self.reports],
            "cap": self.cap,
            "seconds": seconds,
        }


def start() -> dict[str, Any]:
    """Read the job, and make the workspace."""
    if os.getpid() != 1:
        sys.exit("the supervisor must be process 1 of its own namespace")
    # The command runs as the same user, and must not reach this process's memory or descriptors.
    function = type("Function", (_ctypes.CFuncPtr,), {"_flags_": _ctypes.FUNCFLAG_CDECL})
    this_program = _ctypes.dlopen(None)  # type: ignore[arg-type]
    if function(_ctypes.dlsym(this_program, "prctl"))(PR_SET_DUMPABLE, 0, 0, 0, 0):
        sys.exit("the supervisor cannot keep its memory to itself")
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    job: dict[str, Any] = marshal.load(sys.stdin.buffer)
    if job["copy_from"]:
        entries = [os.path.join(job["copy_from"], name) for name in os.listdir(job["copy_from"])]
        if entries:
            call("cp", "-dR", "--preserve=mode,timestamps", *entries, "/workspace")
    return job


def main() -> None:
    job = start()
    write_files(job)
    print("started", flush=True)
    events = Events(on_input=lambda: os._exit(1))
    watch = Watch(job, events, disk_used(job["writable"]))
    events.wait(POLL_SECONDS)
    while not watch.has_ended():
        events.wait(POLL_SECONDS)
    print(ascii(watch.finish()), flush=True)
    os._exit(0)
