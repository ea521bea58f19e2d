"""The images that a Docker build starts from: the base, and what a task's Dockerfile adds to it."""

import asyncio
import json
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from vulnmark.sandbox.contract import CA_BUNDLE_INSIDE, BuildError, Network, Recipe, Runtime, digest_of
from vulnmark.sandbox.docker.client import docker, image_id, try_docker
from vulnmark.sandbox.local import check_build, version_in
from vulnmark.sandbox.supervised import BUILD_PATH

_BASE = "cve-bench/base"
_OWN_FILES = ".vulnmark"
_FROM_LINE = re.compile(r"^[ \t]*FROM[ \t]+(?:--\S+[ \t]+)*(\S+).*$", re.IGNORECASE | re.MULTILINE)

_BASE_DOCKERFILE = """FROM {parent}
USER root
COPY {own_files}/base.sh /tmp/
RUN bash -e /tmp/base.sh && rm -rf /tmp/base.sh /root/.cache
ENV PATH={path} TASK_DIR=/task REPO_DIR=/workspace/repo {variables}
WORKDIR /workspace
"""
# The supervisor needs a Python, whatever the task's language.
_BASE_SCRIPT = """
for needed in git python3; do
  command -v $needed >/dev/null ||
    { apt-get update && apt-get install --yes --no-install-recommends $needed; }
done
rm -rf /var/lib/apt/lists/*
"""


@dataclass(frozen=True)
class Image:
    name: str
    supervisor_python: str
    runtime: str
    runtime_version: str
    env: dict[str, str]


def task_image_name(recipe: Recipe, tag: str) -> str:
    return f"cve-bench/{'-'.join(re.findall('[a-z0-9]+', recipe.name.lower())) or 'task'}:vulnmark-{tag}"


async def base_image(parent: str, runtime: Runtime, may_build: bool, cache: Path) -> str:
    """Tagged by content, which also leaves CVE-Bench's own `cve-bench/base` alone."""
    variables = " ".join(map("=".join, runtime.env.items()))
    dockerfile = _BASE_DOCKERFILE.format(
        parent=parent, own_files=_OWN_FILES, path=BUILD_PATH, variables=variables
    )
    script = _BASE_SCRIPT + runtime.image_setup
    key = digest_of(dockerfile, script)
    name = f"{_BASE}:vulnmark-{key}"
    log = cache / "images" / f"{key}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    async with AsyncFileLock(log.with_suffix(".lock")):
        if not await image_id(name):
            if not may_build:
                raise BuildError(f"there is no base image made from {parent}. Run `repair build` to make it.")
            await _build_image(
                name, dockerfile, {f"{_OWN_FILES}/base.sh": script.encode()}, runtime.network(), log
            )
    return name


async def image_from_dockerfile(recipe: Recipe, base: str, log: Path) -> str:
    def on_our_base(line: re.Match[str]) -> str:
        return line[0].replace(line[1], base) if line[1] in (_BASE, f"{_BASE}:latest") else line[0]

    dockerfile = _FROM_LINE.sub(on_our_base, recipe.task_files["Dockerfile"].decode())
    dockerfile += f"\n\nCOPY --from={base} /opt/tools /opt/tools\n"
    name = task_image_name(recipe, f"intermediate-{log.parent.name}")
    await _build_image(name, dockerfile, recipe.task_files, recipe.runtime.network(), log)
    return name


async def describe_image(name: str, runtime: Runtime) -> Image:
    ask = 'for each in python3 "$0"; do readlink -f "$(command -v "$each")"; done; "$0" --version'
    run = ("run", "--rm", "--network", "none", "--entrypoint", "sh", name)
    python, program, version = (await docker(*run, "-ec", ask, runtime.program)).split("\n", 2)
    variables = json.loads(await docker("image", "inspect", "--format", "{{json .Config.Env}}", name))
    return Image(
        name, python, program, version_in(version), dict(each.split("=", 1) for each in variables or [])
    )


async def _build_image(
    name: str, dockerfile: str, files: Mapping[str, bytes], network: Network, log: Path
) -> None:
    variables = network.variables()
    # As arguments, since an index's address can hold a password and a run must not see it.
    settings = "".join(f"\nARG {variable}" for variable in variables)
    context = dict(files)
    if network.ca_bundle:
        context[f"{_OWN_FILES}/ca-bundle.pem"] = network.ca_bundle.read_bytes()
        settings += f"\nCOPY {_OWN_FILES}/ca-bundle.pem {CA_BUNDLE_INSIDE}"
    context["Dockerfile"] = _FROM_LINE.sub(lambda line: line[0] + settings, dockerfile).encode()
    # Docker's own client must keep this machine's certificates, so those paths go by value.
    by_name = {variable: value for variable, value in variables.items() if value != CA_BUNDLE_INSIDE}
    arguments = [
        f"--build-arg={variable}" if variable in by_name else f"--build-arg={variable}={value}"
        for variable, value in variables.items()
    ]
    with tempfile.TemporaryDirectory(prefix="vulnmark-") as folder:
        await asyncio.to_thread(_write_context, Path(folder), context)
        options = ("--network", "host", "--force-rm", "--tag", name, *arguments)
        check_build(await try_docker("build", *options, folder, env={**os.environ, **by_name}), log)


def _write_context(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(0o755)
