import asyncio

import pytest

from tests.support.sandboxes import EACH_SANDBOX, RECIPE
from vulnmark.sandbox.bubblewrap.sandbox import Bubblewrap
from vulnmark.sandbox.choose import SandboxChoice, local_sandbox
from vulnmark.sandbox.contract import Command


class Box:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.environment = self.build(RECIPE)

    def build(self, recipe):
        return asyncio.run(self.sandbox.build(recipe))

    def sh(self, script, **options):
        return asyncio.run(self.sandbox.run(self.environment, Command(["bash", "-c", script], **options)))

    def python(self, code, **options):
        return asyncio.run(self.sandbox.run(self.environment, Command(["python", "-c", code], **options)))


@pytest.fixture(scope="session", params=[*EACH_SANDBOX, "bubblewrap without overlays"])
def box(request, shared_cache):
    if request.param == "bubblewrap without overlays":
        return Box(Bubblewrap(shared_cache, overlays=False))
    return Box(local_sandbox(SandboxChoice(request.param), shared_cache))
