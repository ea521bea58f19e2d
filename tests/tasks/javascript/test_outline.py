import pytest

from vulnmark.tasks.ecosystems.javascript import outline

MODULE = """'use strict'
const { join } = require('path')
const LIMIT = 10

function Parser (text) {
  this.text = text
}

Parser.prototype.feed = function (more) {
  function inner () {}
  return this.check(join(more))
}

class Store extends Map {
  size = 0

  get (key) {
    return LIMIT
  }

  drop = (key) =>
    this.delete(key)
}

const helpers = {
  depth: 1,
  trim (text) {
    return text
  },
  'pad': async function (text) {
    return text
  }
}

module.exports.parse = (text) => {
  return new Parser(text)
}
"""


def names_in(source):
    return [function.name for function in outline.functions_in(source.encode())]


def shown(source, *names):
    return outline.render(outline.outline(source), set(names))


def test_functions_are_named_by_what_holds_them():
    assert names_in(MODULE) == [
        *("Parser", "Parser.feed", "Store.get", "Store.drop", "helpers.trim", "helpers.pad", "parse")
    ]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("module.exports = function quote (a) { return a }", ["quote"]),
        ("module.exports = function (a) { return a }", ["module.exports"]),
        ("export default async function () {}\nexport const f = () => 1", ["default", "f"]),
        ("#!/usr/bin/env node\nvar a = 1, b = function () {}", ["b"]),
        ("A.prototype = { b: function () {} }; A['c'] = function* () {}", ["A.b", "A.c"]),
        ("app.get('/file', auth, (request) => {})", ["app.get('/file')"]),
        ("module.exports = wrap(async function plugin () {}, {})", ["plugin"]),
        ("(function () { function a () {} }).call(this)", ["a"]),
        ("!function (root, make) { root.x = make() }(this, function () { const a = () => {} })", ["a"]),
        ("var A = (function () { function A () {}; A.prototype.b = function () {} })()", ["A", "A.b"]),
        ("define(['x'], function (x) { function a () {} })", ["a"]),
        ("if (typeof x) { exports.a = function () {} }", ["a"]),
        ("function broken ( {", []),
        pytest.param("x = " + "(" * 5000 + "1" + ")" * 5000, [], id="deep"),
    ],
)
def test_each_way_to_define_a_function(source, names):
    assert names_in(source) == names


def test_a_refusal_fits_before_each_first_statement():
    lines, fitted = MODULE.splitlines(keepends=True), 0
    for function in reversed(outline.functions_in(MODULE.encode())):
        if lines[function.body_line - 1][: function.body_column].isspace():
            lines.insert(function.body_line - 1, f"{outline.REFUSAL}\n")
            fitted += 1
    assert (fitted, names_in("".join(lines))) == (6, names_in(MODULE))


def test_a_member_is_shown_in_its_class_and_still_parses():
    assert shown(MODULE, "Store.get", "LIMIT", "helpers.trim") == (
        "const LIMIT = 10\n\nclass Store extends Map {\n  get (key) {\n    return LIMIT\n  }\n}\n\n"
        "const helpers = {\n  trim (text) {\n    return text\n  },\n}"
    )
    assert shown(MODULE, "Store") == "class Store extends Map { /* ... */ }"
    everything = {name for each in outline.outline(MODULE) for name in each.names}
    assert names_in(shown(MODULE, *everything)) == names_in(MODULE)


def test_what_a_definition_uses():
    by_name = {name: each for each in outline.outline(MODULE) for name in each.names}
    assert by_name["Parser.feed"].uses >= {"join", "Parser.check", "Parser"}
    assert (by_name["join"].kind, by_name["join"].imported_from) == ("import", "path")


def test_a_wrapper_is_shown_without_what_it_holds():
    source = "(function (root) {\n  function a () {}\n  function b () {}\n})(this)\n"
    assert shown(source, "b") == "  function b () {}"
    assert outline.outline(source)[0].text == "(function (root) { /* ... */ })(this)"


def test_a_test_that_only_this_fix_could_pass_is_noticed():
    tests = (
        b"test('deep', (t) => t.throws(() => x.setDepth(1), /nested too deeply/)); test('b', () => x.run())"
    )
    fixed = "exports.setDepth = function () { throw new Error('nested too deeply') }"
    ties = list(outline.ties_to_fix(tests, "suite::deep", "exports.run = 1", fixed))
    assert ties == ["uses the new name setDepth", "matches the new text 'nested too deeply'"]
    assert not list(outline.ties_to_fix(tests, "b", "exports.run = 1", fixed))
