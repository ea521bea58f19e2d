"""Tasks build behind a mirror that serves only HTML, and so gives no upload times."""

import re
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from unearth import PackageFinder
from unearth.fetchers import PyPIClient

from tests.support.repair import repair
from vulnmark.files import bundled
from vulnmark.tasks.ecosystems.python.packages import network

pytestmark = pytest.mark.integration

SETUPTOOLS, FLIT, HATCH, HATCH_VCS = "CVE-2025-43859", "CVE-2024-4340", "CVE-2026-24486", "CVE-2026-21441"


class Mirror(BaseHTTPRequestHandler):
    """Lists the files of the user's own index."""

    def do_GET(self):
        found = self.server.finder.find_all_packages(self.path.strip("/"), allow_yanked=True)
        page = "".join(f'<a href="{each.link.url}">{each.link.filename}</a>' for each in found).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path):
    settings = network()
    client = PyPIClient(verify=ssl.create_default_context(cafile=settings.ca_bundle), timeout=120)
    urls = settings.index_variables.get("PIP_INDEX_URL", "").split()
    with client, ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.finder = PackageFinder(client, index_urls=urls, ignore_compatibility=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("VULNMARK_CACHE_DIR", str(tmp_path / "cache"))
        yield
        server.shutdown()


def copy_of(task):
    return shutil.copytree(bundled("tasks") / task, Path("tasks", task))


def test_each_kind_of_back_end_builds():
    ran = repair("build", "--task", SETUPTOOLS, FLIT, HATCH, HATCH_VCS)
    assert ran.code == 0, ran.said


def test_a_task_with_no_build_lock_builds():
    (copy_of(FLIT) / "build.lock").unlink()
    ran = repair("build")
    assert ran.code == 0, ran.said


def test_a_back_end_with_another_hash_is_refused():
    lock = copy_of(FLIT) / "build.lock"
    lock.write_text(re.sub(r"sha256:\w+", f"sha256:{'0' * 64}", lock.read_text()))
    ran = repair("build")
    assert (ran.code, "Hash mismatch" in ran.said) == (1, True), ran.said
