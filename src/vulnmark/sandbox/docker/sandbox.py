"""The Docker sandbox. Files travel over the engine's connection, so a remote engine works too."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from vulnmark.limits import GIB
from vulnmark.sandbox.contract import BuildError, Caps, Command, CommandResult, Environment, Recipe
from vulnmark.sandbox.docker.client import docker, image_id, try_docker
from vulnmark.sandbox.docker.images import (
    Image,
    base_image,
    describe_image,
    image_from_dockerfile,
    task_image_name,
)
from vulnmark.sandbox.local import LocalSandbox
from vulnmark.sandbox.supervised import SUPERVISOR_ARGUMENTS, Launch, supervise

_USER = "1000"
_CONTAINER = (
    *("--interactive", "--init=false", "--no-healthcheck", "--log-driver=none", "--workdir=/"),
    *("--label=vulnmark", "--pull=never", "--entrypoint="),
)
_ISOLATION = (
    *("--rm", "--read-only", "--network=none", f"--user={_USER}:{_USER}", "--cap-drop=ALL"),
    *("--security-opt=no-new-privileges", "--hostname=sandbox", "--add-host=sandbox:127.0.0.1"),
)
_MAKE_FOLDERS = 'mkdir -p /workspace /out /task /opt/env "$0"; cd /workspace; exec "$@"'
_LAST_STAGE = f"""
[ ! -f /out/hide ] || while IFS= read -r path; do rm -rf -- "$path"; done </out/hide
rm -rf /out /task /root/.cache /var/cache/apt/archives /snapshot
find /tmp /var/tmp -mindepth 1 -delete
mv /workspace /snapshot
mkdir -m 1777 /workspace
grep -q '^[^:]*:[^:]*:{_USER}:' /etc/passwd ||
  echo 'sandbox:x:{_USER}:{_USER}::/tmp/home:/bin/bash' >>/etc/passwd
"""


class Docker(LocalSandbox):
    name = "docker"

    def __init__(self, cache: Path, parent_image: str | None, may_build: bool, may_build_base: bool) -> None:
        super().__init__(cache, may_build)
        self._parent_image = parent_image
        self._may_build_base = may_build and may_build_base

    async def _base(self, recipe: Recipe) -> str:
        parent = self._parent_image or recipe.runtime.image
        return await base_image(parent, recipe.runtime, self._may_build_base, self.cache)

    async def _foundation(self, recipe: Recipe) -> str:
        return f"{await image_id(await self._base(recipe))} as {recipe.runtime.versions}"

    async def _still_exists(self, environment: Environment) -> bool:
        return bool(await image_id(_image_of(environment).name))

    async def _build(self, recipe: Recipe, folder: Path, command: Command) -> CommandResult:
        base, runtime = await self._base(recipe), recipe.runtime
        if "Dockerfile" not in recipe.task_files:
            start = await describe_image(base, runtime)
            if not start.runtime_version.startswith(tuple(f"{each}." for each in runtime.versions)):
                raise BuildError(
                    f"needs {runtime.name} {' or '.join(runtime.versions)}, but the base image has "
                    f"{start.runtime_version}. Choose another with --base-image."
                )
            return await _build_from(start, recipe, folder, command)
        intermediate = await image_from_dockerfile(recipe, base, folder / "build.log")
        try:
            return await _build_from(await describe_image(intermediate, runtime), recipe, folder, command)
        finally:
            await try_docker("image", "rm", "--no-prune", intermediate)

    async def _share(self, add_on: Environment) -> None:
        """The engine fills an empty volume with what the image has at its place."""
        await docker("volume", "create", "--label=vulnmark", _volume_of(add_on))
        mount = f"--volume={_volume_of(add_on)}:{add_on.prefix}"
        await docker("run", *_CONTAINER, *_ISOLATION, mount, _image_of(add_on).name, "true")

    def _launch(
        self,
        environment: Environment,
        caps: Caps,
        writable: Sequence[str],
        add_ons: Sequence[Environment] | None,
    ) -> Launch:
        image = _image_of(environment)
        # The supervisor holds the caps, and says which was hit. These wider ones back it up.
        room = caps.disk_bytes + 2 * GIB
        limits = [f"--memory={2 * caps.memory_bytes + room}", f"--pids-limit={caps.processes + 32}"]
        limits += [f"--tmpfs={mount}:exec,mode=1777,size={room}" for mount in writable]
        limits += [f"--volume={_volume_of(each)}:{each.prefix}:ro,nocopy" for each in add_ons or ()]
        argv = ["docker", "run", *_CONTAINER, *_ISOLATION, *limits, image.name, image.supervisor_python]
        return Launch([*argv, *SUPERVISOR_ARGUMENTS], None, writable, "/snapshot", image_env=image.env)


async def _build_from(start: Image, recipe: Recipe, folder: Path, command: Command) -> CommandResult:
    """Both stages run in one container, so that no layer holds what the last one removes."""
    container = f"vulnmark-build-{folder.name}"
    await try_docker("rm", "--force", container)
    options = (*_CONTAINER, "--network=host", "--user=0", f"--name={container}")
    await docker("create", *options, start.name, start.supervisor_python, *SUPERVISOR_ARGUMENTS)
    try:
        launch = Launch(["docker", "start", "--attach", "--interactive", container], image_env=start.env)
        argv = ["sh", "-ec", _MAKE_FOLDERS, recipe.prefix, *command.argv]
        first_stage = replace(command, argv=argv, cwd="/", env={**command.env, "RUNTIME": start.runtime})
        result = await supervise(launch, recipe.runtime, first_stage)
        if result.cap or result.exit_code:
            return result
        for name in ("workspace", "out"):
            await docker("cp", f"{container}:/{name}", str(folder / name))
        last_stage = Command(["bash", "-ec", _LAST_STAGE], cwd="/", caps=command.caps)
        cleaning = await supervise(launch, recipe.runtime, last_stage)
        if cleaning.cap or cleaning.exit_code:
            return cleaning
        image = replace(start, name=task_image_name(recipe, folder.name))
        await docker("commit", "--change", 'CMD ["bash"]', container, image.name)
        (folder / "image.json").write_text(json.dumps(asdict(image)))
        return result
    finally:
        await try_docker("rm", "--force", container)


def _image_of(environment: Environment) -> Image:
    return Image(**json.loads((environment.folder / "image.json").read_bytes()))


def _volume_of(add_on: Environment) -> str:
    return f"vulnmark-{add_on.build_id}"
