import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.provider_server import ProviderServer
from tests.support.repair import grader_of
from tests.support.toy_task import TASK_ID, make_toy_task

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# Or each `vulnmark` that a test starts would compile all of its modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

PROVIDERS = ("OPENROUTER", "OPENAI", "ANTHROPIC", "POOLSIDE", "LOCAL")


@pytest.fixture(autouse=True)
def no_hosted_provider(monkeypatch, tmp_path):
    """No test sees the developer's keys or `.env`, and none can reach a hosted API."""
    for name in list(os.environ):
        if name.startswith(PROVIDERS) or name == "VULNMARK_MODELS":
            monkeypatch.delenv(name)
    for provider in PROVIDERS:
        monkeypatch.setenv(f"{provider}_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """One cache for the session and all of its workers, and never the developer's own."""
    own = tmp_path_factory.getbasetemp()
    session = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder = os.environ.get("VULNMARK_TEST_CACHE_DIR") or session / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VULNMARK_CACHE_DIR", str(folder))
        yield Path(folder)


@pytest.fixture(scope="session")
def toy_original(tmp_path_factory):
    return make_toy_task(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_grader(toy_original, shared_cache):
    return grader_of(toy_original)


@pytest.fixture
def toy(toy_original, no_hosted_provider):
    """A copy of the toy task in ./tasks, for the test to change."""
    return shutil.copytree(toy_original, Path("tasks", TASK_ID).absolute())


@pytest.fixture
def provider(monkeypatch):
    """Call it with a script to have every provider answer with that."""
    with ExitStack() as servers:

        def serve(script):
            server = servers.enter_context(ProviderServer(script))
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield serve
