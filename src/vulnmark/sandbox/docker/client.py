"""Talk to a Docker engine through the user's own `docker`, so that contexts and remote hosts work."""

import asyncio
import shutil
import subprocess

from vulnmark.sandbox.contract import CommandResult, SandboxError

# Stops docker when our end of its standard input closes, as it does when vulnmark is killed.
_LIFELINE = """exec 3<&0
"$@" </dev/null 3<&- & docker=$!
{ read -r _ <&3; kill $docker; } >/dev/null 2>&1 &
wait $docker; status=$?; kill $! 2>/dev/null; exit $status"""


async def try_docker(*arguments: str, env: dict[str, str] | None = None) -> CommandResult:
    process = await asyncio.create_subprocess_exec(
        *("sh", "-c", _LIFELINE, "sh", "docker", *arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=env,
        start_new_session=True,
    )
    assert process.stdin and process.stdout and process.stderr
    try:
        printed, complaints = await asyncio.gather(process.stdout.read(), process.stderr.read())
    finally:
        process.stdin.close()
        exit_code = await process.wait()
    return CommandResult(exit_code, (printed + complaints if exit_code else printed).decode(errors="replace"))


async def docker(*arguments: str) -> str:
    result = await try_docker(*arguments)
    if result.exit_code:
        raise SandboxError(f"docker {arguments[0]} failed: {result.output.strip()[-1000:]}")
    return result.output.strip()


async def image_id(name: str) -> str | None:
    result = await try_docker("image", "inspect", "--format", "{{.Id}}", name)
    return None if result.exit_code else result.output.strip()


def docker_problem() -> str | None:
    """Why Docker cannot be used here, with the remedy. None if it can."""
    if not shutil.which("docker"):
        return "it is not installed. Install Docker Engine or Docker Desktop."
    ask = ["docker", "version", "--format", "{{.Server.Os}}"]
    try:
        asked = subprocess.run(ask, capture_output=True, text=True, timeout=60, check=False)
    except subprocess.TimeoutExpired:
        return "its engine does not answer. Start it, or check DOCKER_HOST."
    if asked.returncode:
        return f"its engine cannot be reached. Start it, or check DOCKER_HOST. ({asked.stderr.strip()[:300]})"
    return None if asked.stdout.strip() == "linux" else "its engine does not run Linux containers."
