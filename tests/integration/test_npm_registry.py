"""Draft and build from a private registry on the loopback, which only the user's npm settings name."""

import asyncio
import base64
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support import toy_javascript as toy
from tests.support.repair import edit_json, repair, saved
from vulnmark.sandbox.contract import Command

pytestmark = [pytest.mark.integration, toy.needs_node]

TOKEN = "made-up-token-7f3a"
TASK = Path("tasks/SHELF-1")
SHELF = {
    "name": "@acme/shelf",
    "exports": {"require": "./index.js", "import": "./dist/shelf.mjs"},
    "devDependencies": {"checker": "^1", "linter": "^1"},
}
FILES = {
    **{path: toy.REPOSITORY[path] for path in ("index.js", toy.SOURCE, "lib/labels.js")},
    "dist/shelf.mjs": "export function locate () {}\n",
    "test/a.test.js": "require('node:test')('label', () => { require('checker').label('a') })\n",
}
FIX = {toy.SOURCE: f"require('guard')\n{toy.FIXED}", "dist/shelf.mjs": "export function locate (fixed) {}\n"}
CHECKER = {"dependencies": {"@acme/shelf": "^1"}, "scripts": {"postinstall": "touch script-ran"}}
RELEASES = [
    ("2026-01-01", {**SHELF, "version": "1.0.0"}, FILES),
    ("2026-02-01", {**SHELF, "version": "1.0.1", "dependencies": {"guard": "^1"}}, FILES | FIX),
    ("2026-01-01", {"name": "guard", "version": "1.0.0"}, {"index.js": ""}),
    ("2026-03-01", {"name": "guard", "version": "1.1.0"}, {"index.js": ""}),
    (
        "2026-01-01",
        {"name": "checker", "version": "1.0.0", "hasInstallScript": True, **CHECKER},
        {"index.js": "module.exports = require('@acme/shelf')\n"},
    ),
]


def archive_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def pages_at(url):
    pages, packages = {}, {}
    for day, manifest, files in RELEASES:
        name, version = manifest["name"], manifest["version"]
        path = f"/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        pages[path] = archive_of({"package.json": json.dumps(manifest), **files})
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(pages[path]).digest()).decode()
        package = packages.setdefault(name, {"name": name, "versions": {}, "time": {}})
        package["versions"][version] = {**manifest, "dist": {"tarball": url + path, "integrity": integrity}}
        package["time"][version], package["dist-tags"] = f"{day}T12:00:00.000Z", {"latest": version}
    return pages | {f"/{name}": json.dumps(package).encode() for name, package in packages.items()}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(unquote(self.path), b"")
        is_known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        self.send_response(401 if not is_known else 200 if page else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(page) * is_known))
        self.end_headers()
        self.wfile.write(page * is_known)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def registry(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        place = f"//127.0.0.1:{server.server_port}"
        server.pages = pages_at(f"http:{place}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        (tmp_path / "npmrc").write_text(f"; mine\r\n{place}/:_authToken = ${{MY_TOKEN}}\r\n")
        settings = {"userconfig": tmp_path / "npmrc", "cache": tmp_path / "npm", "registry": f"http:{place}/"}
        for name, value in settings.items():
            monkeypatch.setenv(f"npm_config_{name}", str(value))
        monkeypatch.setenv("MY_TOKEN", TOKEN)
        monkeypatch.setenv("VULNMARK_CACHE_DIR", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def output_of(script, built):
    command = Command(["bash", "-c", script], built.facts.repo)
    return asyncio.run(built.sandbox.run(built.environment, command)).output


def test_a_release_is_drafted_locked_and_built_with_no_fixed_copy(registry):
    versions = ("--vulnerable", "1.0.0", "--fixed", "1.0.1")
    ran = repair("new", TASK.name, "--ecosystem", "npm", "--package", "@acme/shelf", *versions)
    assert ran.code == 0, ran.said
    meta, lock = saved(TASK / "meta.json"), (TASK / "npm.lock").read_text()
    assert (meta["removed"], meta["settings"]) == (["dist/shelf.mjs"], {"entry": "index.js"})
    assert {hunk["path"] for hunk in meta["fix"]} == {toy.SOURCE}
    assert "127.0.0.1" not in lock and lock.count("sha512-") == 3

    built = toy.build(TASK.absolute())
    # As of the fix, with what it adds, and without the linter.
    assert built.facts.installed == ["checker@1.0.0", "guard@1.0.0"]
    search = f"grep -rlE 'outside the shelf|{TOKEN}' /workspace /opt/env /tmp; env | grep {TOKEN}"
    assert output_of(f"{search}; ls node_modules/checker/", built).split() == ["index.js", "package.json"]
    same = "import('@acme/shelf').then((loaded) => console.log(loaded.default === require('checker')))"
    assert output_of(f'node -e "{same}"', built) == "true\n"

    edit_json(TASK / "meta.json", settings={"install_scripts": True})
    assert "script-ran" in output_of("ls node_modules/checker/", toy.build(TASK.absolute()))

    edit_json(TASK / "meta.json", settings={})
    registry.pages["/guard/-/guard-1.0.0.tgz"] = archive_of({"package.json": "{}"})
    ran = repair("build")
    assert ran.code and "EINTEGRITY" in ran.said
