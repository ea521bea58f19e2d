"""Downloads from a package index on loopback, and archives that cannot be trusted."""

import base64
import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from vulnmark.errors import VulnmarkError
from vulnmark.tasks import releases
from vulnmark.tasks.ecosystems.python import packages
from vulnmark.tasks.meta import Release
from vulnmark.tasks.releases import archive_path, changes_between, read_archive

CACHE = Path("cache")


def archive(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        for name, kind, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            tar.addfile(member)
    return packed.getvalue()


def on_disk(content, name="shelf.tar.gz"):
    Path(name).write_bytes(content)
    return Path(name)


SDIST = archive({"shelf-1.0/shelf.py": b"x = 1\n"})
RELEASE = Release(version="1.0", sha256=hashlib.sha256(SDIST).hexdigest())


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if server.redirects and not self.path.endswith("?moved"):
            self.send_response(302)
            self.send_header("Location", f"{self.path}?moved")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        server.passwords.append(self.headers["Authorization"])
        is_page = self.path.startswith("/simple/")
        page = f'<a href="/shelf-1.0.tar.gz{server.fragment}">shelf-1.0.tar.gz</a>'.encode()
        server.downloads += not is_page
        self.send_response(200 if is_page else server.status)
        self.send_header("Content-Type", "text/html" if is_page else "application/gzip")
        self.send_header("Content-Length", str(len(page if is_page else SDIST)))
        self.end_headers()
        return self.wfile.write(page if is_page else server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def index(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        server.fragment, server.content, server.status = f"#sha256={RELEASE.sha256}", SDIST, 200
        server.downloads, server.redirects, server.passwords = 0, False, []
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me:PASSWORD@127.0.0.1:{server.server_port}/simple")
        monkeypatch.setenv("UV_EXTRA_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_kept_and_a_damaged_copy_is_fetched_again(index):
    path = archive_path(packages, "shelf", RELEASE, CACHE)
    assert (archive_path(packages, "shelf", RELEASE, CACHE).read_bytes(), index.downloads) == (SDIST, 1)
    path.write_bytes(SDIST[:50])
    assert (archive_path(packages, "shelf", RELEASE, CACHE).read_bytes(), index.downloads) == (SDIST, 2)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"content": SDIST[:50]}, "Cannot download shelf 1.0"),
        ({"status": 503}, "Cannot download shelf 1.0"),
        ({"content": SDIST[::-1]}, "does not have the sha256 that the index lists"),
        ({"content": SDIST[::-1], "fragment": ""}, f"but the task pins {RELEASE.sha256}"),
    ],
    ids=["cut short", "server error", "not the index's hash", "not the task's hash"],
)
def test_a_bad_download_is_an_error_and_the_next_try_works(index, fault, message):
    vars(index).update(fault)
    with pytest.raises(VulnmarkError, match=message) as raised:
        archive_path(packages, "shelf", RELEASE, CACHE)
    assert "PASSWORD" not in str(raised.value)
    index.content, index.status = SDIST, 200
    assert archive_path(packages, "shelf", RELEASE, CACHE).read_bytes() == SDIST


@pytest.mark.parametrize(("version", "message"), [("2.0", "no .tar.gz sdist"), ("latest", "not a version")])
def test_a_version_that_is_not_there(index, version, message):
    with pytest.raises(VulnmarkError, match=message):
        archive_path(packages, "shelf", Release(version=version, sha256=RELEASE.sha256), CACHE)


def test_redirects_are_followed_with_the_password(index, monkeypatch):
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", "none")
    index.redirects = True
    assert archive_path(packages, "shelf", RELEASE, CACHE).read_bytes() == SDIST
    assert set(index.passwords) == {f"Basic {base64.b64encode(b'me:PASSWORD').decode()}"}


def test_a_plain_http_mirror_is_used_and_builds_trust_it_too(index, monkeypatch):
    # Loopback, in a spelling that no installer trusts unasked.
    host = f"127.1:{index.server_port}"
    Path("pip.conf").write_text(f"[global]\ntrusted-host = {host}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://{host}/simple")
    monkeypatch.setenv("UV_EXTRA_INDEX_URL", "none")
    assert archive_path(packages, "shelf", RELEASE, CACHE).read_bytes() == SDIST
    variables = packages.network().variables()
    assert variables["PIP_TRUSTED_HOST"] == variables["UV_INSECURE_HOST"] == host


def test_a_download_has_a_size_limit(index, monkeypatch):
    monkeypatch.setattr(packages, "DOWNLOAD_BYTES", 10)
    with pytest.raises(VulnmarkError, match="larger than"):
        archive_path(packages, "shelf", RELEASE, CACHE)


@pytest.mark.parametrize(
    ("files", "links"),
    [
        ({"shelf-1.0/../../out": b""}, []),
        ({"/out": b""}, []),
        ({}, [("shelf-1.0/a", tarfile.SYMTYPE, "/out")]),
        ({}, [("shelf-1.0/a", tarfile.SYMTYPE, "../../out")]),
        ({}, [("shelf-1.0/a", tarfile.LNKTYPE, "../out")]),
    ],
)
def test_an_archive_that_leads_out_is_refused(files, links):
    with pytest.raises(VulnmarkError, match="leads out of the archive"):
        read_archive(on_disk(archive(files, links)))


def test_a_link_that_stays_inside_is_passed_over():
    content = archive({"shelf-1.0/é a.txt": b"x"}, [("shelf-1.0/docs/a", tarfile.SYMTYPE, "../é a.txt")])
    assert read_archive(on_disk(content)) == {"é a.txt": b"x"}


def test_a_cut_or_oversized_archive_is_an_error(monkeypatch):
    with pytest.raises(VulnmarkError, match="not a readable archive"):
        read_archive(on_disk(SDIST[:60]))
    monkeypatch.setattr(releases, "UNPACKED_BYTES", 3)
    with pytest.raises(VulnmarkError, match="unpacks to more than"):
        read_archive(on_disk(SDIST))


def test_changes_between_releases_read_the_same_from_the_cache():
    old = on_disk(archive({"a-1/same": b"1", "a-1/gone": b"1", "a-1/edited": b"1"}), "old")
    new = on_disk(archive({"a-2/same": b"1", "a-2/new": b"", "a-2/edited": b"\xff"}), "new")
    expected = {"edited": b"\xff", "gone": None, "new": b""}
    assert changes_between(old, new) == expected
    old.unlink()
    assert changes_between(old, new) == expected
