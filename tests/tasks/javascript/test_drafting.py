"""What a draft infers from a package's files, and what a task's settings may be."""

import json

import pytest

from vulnmark.errors import VulnmarkError
from vulnmark.tasks.ecosystems.javascript import drafting, node, npm
from vulnmark.tasks.ecosystems.javascript.inside import locking
from vulnmark.tasks.ecosystems.javascript.inside.runners import test_modules_among as modules_among
from vulnmark.tasks.ecosystems.javascript.settings import runner_of, settings_of
from vulnmark.tasks.meta import TaskMeta

CODE = "function locate () {}\nfunction label () {}\n"


def package(files, **manifest):
    files = {"package.json": "\ufeff" + json.dumps({"name": "shelf", **manifest}), **files}
    return {path: text.encode() for path, text in files.items()}


def meta_with(**fields):
    repo = {"url": "u", "vulnerable_sha": "a", "fixed_sha": "b"}
    return TaskMeta(format_version=1, language="javascript", repo=repo, **fields)


def test_only_what_the_tests_load_is_installed():
    source = package(
        {"test/a.js": "require('./help'); require('fs')", "test/help.js": "import x from '@s/chai/register'"},
        scripts={"test": "eslint . && mocha -u tdd --require setup"},
        devDependencies=dict.fromkeys(["@s/chai", "eslint", "mocha", "setup", "nyc"], "1"),
    )
    assert drafting.test_dependencies("shelf", source) == ["@s/chai", "mocha", "setup"]
    fields = drafting.settings(source, {})
    assert (fields["runner"], fields["regression"]) == ("mocha", ["test"])
    assert fields["settings"] == {"runner_arguments": ["-u", "tdd", "--require", "setup"]}


def test_one_build_is_kept_and_a_thin_wrapper_is_no_build():
    files = dict.fromkeys(["dist/cjs/index.js", "dist/esm/index.js", "src/index.ts", "shelf.min.js"], CODE)
    files |= {
        "wrapper.mjs": "export * from './dist/cjs/index.js'",
        "test.js": "require('tape'); require('.')",
    }
    exports = {".": {"import": "./dist/esm/index.js", "require": {"default": "./dist/cjs/index.js"}}}
    fields = drafting.settings(package(files, exports=exports, engines={"node": ">=22.12"}), {})
    assert fields["removed"] == ["dist/esm/index.js", "src/index.ts", "shelf.min.js"]
    assert fields["settings"] == {"node": ["22", "24", "26", "25", "23"], "entry": "dist/cjs/index.js"}
    assert (fields["runner"], fields["protected"]) == ("tape", ["test.js"])


def test_a_bundle_leaves_although_it_names_the_files_that_it_holds():
    source = package({"index.js": CODE, "shelf.js": f"require('./index')\n{CODE}", "cli.js": "require('.')"})
    assert drafting.settings(source, {})["removed"] == ["shelf.js"]


def test_helpers_and_fixtures_are_not_run_as_tests():
    tests = ["src/a.spec.ts", "test/b.test.js", "test/c.test.mjs"]
    others = ["test/server.js", "test/fixtures/d.test.js", "test/types/e.test-d.ts", "lib/latest.js"]
    assert modules_among(tests + others) == tests
    assert modules_among(["test/parse.js", "test/helper.js"]) == ["test/parse.js"]


def test_versions_sort_as_npm_has_them():
    versions = ["1.9.0", "1.10.0-alpha", "1.10.0-rc.2", "1.10.0-rc.10", "1.10.0"]
    assert sorted(versions[1:] + versions[:1], key=drafting.version_order) == versions


@pytest.mark.parametrize("name", ["--registry=x", "../folder", "user/repository", "a@1", "file:a", ""])
def test_a_name_cannot_be_an_option_a_folder_or_an_address(name):
    with pytest.raises(VulnmarkError, match="not the name of an npm package"):
        npm.download(name, "1.0.0")


def test_a_dependency_from_outside_a_registry_is_refused():
    before = {"dependencies": {"a": "user/a#main"}}
    with pytest.raises(locking.LockError, match="a does not come from a registry"):
        locking.wanted(before, {}, [])
    assert locking.wanted(before, {}, ["a@2"]) == {"dependencies": {"a": "2"}}


def test_settings_as_users_type_them():
    assert settings_of(meta_with(settings={" Node": [22, "v24.x"]})).node == ["22", "24"]
    for settings, said in (
        ({"node": "18"}, "node"),
        ({"entri": "a"}, "entri"),
        ({"entry": "../a"}, "inside"),
    ):
        with pytest.raises(VulnmarkError, match=said):
            settings_of(meta_with(settings=settings))
    with pytest.raises(VulnmarkError, match="one of node:test, mocha"):
        runner_of(meta_with(runner="ava"))


def test_the_users_node_is_used_only_if_it_fits(tmp_path, monkeypatch):
    for folder, version in (("bin", "18.1.0"), (".nvm/versions/node/v31.0.0/bin", "31.0.0")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "node").write_text(f'#!/bin/sh\necho {version} "$0"\n')
        (tmp_path / folder / "node").chmod(0o755)
    for name, folder in (("HOME", "."), ("PATH", "bin"), ("NVM_DIR", ".nvm")):
        monkeypatch.setenv(name, str(tmp_path / folder))
    assert node.find_node(("31",)) == [tmp_path / ".nvm/versions/node/v31.0.0/bin/node"]
    with pytest.raises(VulnmarkError, match=r"needs Node 32, and found 18\.1\.0.*nvm install 32"):
        node.find_node(("32",))
