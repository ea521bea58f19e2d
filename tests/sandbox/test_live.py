"""What every live sandbox promises, against the real thing."""

import asyncio
import hashlib
import os
import socket
from dataclasses import replace

import pytest

from tests.support.sandboxes import BRING_DOWN, CONNECT, RECIPE, eventually, processes_named
from vulnmark.limits import MIB
from vulnmark.sandbox.contract import Caps, Command, Comparison, SandboxLost

LONG = f"600.{os.getpid()}0418"
"""Seconds to sleep, by which this process's sleepers can be told from all others."""
COMPARISON = Comparison("/workspace", ["__pycache__"], r".*\.log", ["pyvenv.cfg"], MIB, 20)
ADD_ON = replace(
    RECIPE,
    name="add-on",
    script="printf '#!/bin/sh\\necho installed' >/opt/agent/tool; chmod 755 /opt/agent/tool; touch own",
    prefix="/opt/agent",
)


def live_test(box, test, caps=Caps(), add_ons=()):  # noqa: B008
    async def opened():
        async with box.sandbox.open(box.environment, caps, add_ons) as live, asyncio.timeout(100):
            return await test(live)

    return asyncio.run(opened())


def sh(script, **options):
    return Command(["bash", "-c", script], **options)


def python(code, **options):
    return Command(["python", "-c", code], **options)


def changes_after(box, script):
    async def test(live):
        result = await live.run(sh(f"set -e; {script}"))
        assert result.exit_code == 0, result.output
        return await live.changes(COMPARISON)

    return live_test(box, test)


def test_files_last_from_one_command_to_the_next(box):
    async def test(live):
        first = await live.run(sh("echo a >new; echo b >~/own; exit 3", files={"/tmp/given": b"c\n"}))
        second = await live.run(
            sh("cat new ~/own /tmp/given; echo $X; pwd", env={"X": "d"}, cwd="/workspace")
        )
        assert (first.exit_code, second.exit_code, second.output) == (3, 0, "a\nb\nc\nd\n/workspace\n")
        async with box.sandbox.open(box.environment, Caps()) as other:
            assert (await other.run(sh("cat new ~/own /tmp/given 2>/dev/null"))).output == ""

    live_test(box, test)


def test_it_goes_on_after_a_cap_with_no_process_left(box):
    async def test(live):
        script = f"echo x >new; setsid sleep {LONG} & echo before; sleep 600"
        hung = await live.run(sh(script, caps=Caps(seconds=0.3)))
        flood = await live.run(sh("seq 1000000", caps=Caps(output_bytes=MIB, kept_output_bytes=100)))
        assert (hung.cap, hung.output, flood.cap) == ("time", "before\n", "output")
        assert flood.output.startswith("1\n2\n") and len(flood.output) < 150
        assert (await live.run(sh(f"setsid sleep {LONG} &"))).exit_code == 0
        assert not processes_named(LONG)
        assert (await live.changes(COMPARISON)).files == {"new": b"x\n"}

    live_test(box, test)


def test_the_disk_cap_is_for_all_commands_together(box):
    async def test(live):
        fills = [sh(f"head -c 3M /dev/zero >{name}", caps=Caps(disk_bytes=5 * MIB)) for name in "ab"]
        return [(await live.run(fill)).cap for fill in fills]

    assert live_test(box, test) == [None, "disk"]


def test_a_program_holds_no_core_and_ends_when_cancelled(box):
    async def test(live):
        box.sandbox.cores, cores = asyncio.Semaphore(1), box.sandbox.cores
        try:
            async with box.sandbox.open(box.environment, Caps()) as other:
                program = asyncio.create_task(other.run(sh(f"touch new; sleep {LONG}"), holds_core=False))
                while not (await other.changes(COMPARISON)).files:
                    await asyncio.sleep(0.02)
                assert (await box.sandbox.run(box.environment, sh("echo graded"))).output == "graded\n"
                program.cancel()
                assert (await other.run(sh("echo next"))).output == "next\n"
                assert not processes_named(LONG)
        finally:
            box.sandbox.cores = cores

    live_test(box, test)


def test_closing_ends_what_runs(box):
    async def test(live):
        running = asyncio.create_task(live.run(sh(f"sleep {LONG}")))
        await asyncio.to_thread(eventually, lambda: processes_named(LONG))
        return running

    live_test(box, test)
    eventually(lambda: not processes_named(LONG))


def test_connections_come_out_as_streams_and_nothing_else_does(box):
    client = """
import hashlib, socket
a, b = (socket.create_connection(("127.0.0.1", {port})) for _ in "ab")
for each in (b, a):
    each.sendall(b"ping\\n")
    assert each.recv(5) == b"pong\\n"
a.sendall(bytes(range(256)) * 16384)
a.shutdown(socket.SHUT_WR)
print(hashlib.sha256(a.makefile("rb").read()).hexdigest())
"""

    async def answer(reader, writer):
        assert await reader.readline() == b"ping\n"
        writer.write(b"pong\n")
        # So that the sandbox has to wait for this reader.
        await asyncio.sleep(0.1)
        writer.write((await reader.read())[::-1])
        await writer.drain()

    async def test(live):
        result = await live.run(python(client.format(port=await live.listen(answer))))
        assert result.output.strip() == hashlib.sha256(bytes(range(256))[::-1] * 16384).hexdigest()
        with socket.create_server(("127.0.0.1", 0)) as outside:
            refused = await live.run(python(CONNECT.format(outside.getsockname()[1])))
        assert "ConnectionRefusedError" in refused.output

    live_test(box, test)


def test_an_add_on_is_seen_read_only_and_only_where_it_is_asked_for(box):
    look = sh("/opt/agent/tool; touch /opt/agent/x 2>/dev/null || echo read-only; ls own; cat built.txt")
    lines = live_test(box, lambda live: live.run(look), add_ons=[ADD_ON]).output.splitlines()
    assert (lines[:2], lines[3]) == (["installed", "read-only"], "from the task")
    assert "No such file" in lines[2]
    assert box.sh("ls /opt/agent").exit_code


def test_changes_are_found_by_content(box):
    script = """echo 'VALUE = 2' >module.py; touch -r /snapshot/module.py module.py
    touch built.txt; chmod +x built.txt; mv folder moved; printf '\\0\\xff' >'new é'
    touch litter.log __pycache__/new; mkdir env; touch env/pyvenv.cfg"""
    assert changes_after(box, script).files == {
        "module.py": b"VALUE = 2\n",
        "folder/inner.txt": None,
        "moved/inner.txt": b"inner\n",
        "new é": b"\0\xff",
    }


def test_a_file_and_a_folder_may_change_places(box):
    script = (
        "rm -r folder built.txt; echo a >folder; mkdir built.txt; echo b >built.txt/b; chmod 0 built.txt{/b,}"
    )
    expected = {"folder/inner.txt": None, "folder": b"a\n", "built.txt": None, "built.txt/b": b"b\n"}
    assert changes_after(box, script).files == expected


def test_links_special_files_and_bulk_cannot_crowd_out_an_edit(box):
    script = """ln -s built.txt within; ln -s /etc/passwd out; ln -s loop loop; ln -s /opt/env tree
    mkfifo pipe; truncate -s 100G huge; mkdir -p $(printf 'deep/%.0s' {1..300})
    touch z{10..40}; echo more >>folder/inner.txt"""
    changes = changes_after(box, script)
    assert changes.files["folder/inner.txt"] == b"inner\nmore\n"
    assert len(changes.files) == COMPARISON.most_files
    assert {"out", "loop", "tree", "pipe", "huge"} < set(changes.left_out)
    assert changes_after(box, "ln -s built.txt within").files == {"within": b"from the task\n"}


def test_a_sandbox_that_stops_says_so(box):
    async def test(live):
        await live.run(sh("kill -9 1; kill -INT 1; kill -STOP 1; kill -9 -1"))
        assert (await live.run(sh("echo alive"))).output == "alive\n"
        with pytest.raises(SandboxLost):
            await live.run(python(BRING_DOWN))
        with pytest.raises(SandboxLost):
            await live.changes(COMPARISON)

    live_test(box, test)
