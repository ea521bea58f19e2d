import pytest

from tests.support.scanners import located, result, run, write_sarif
from vulnmark.errors import VulnmarkError
from vulnmark.review.scanners.sarif_format import read_runs
from vulnmark.review.scanners.sarif_reader import read_scan

CWE = {"name": "CWE", "guid": "g", "taxa": [{"id": "20"}, {"id": "78", "guid": "t"}]}


def alerts(*arguments, **fields):
    return read_scan(read_runs(write_sarif(run(*arguments, **fields)))[0]).alerts


def relation(target, kind="superset"):
    return {"relationships": [{"target": target, "kinds": [kind]}]}


@pytest.mark.parametrize(
    ("rule", "own", "cwes"),
    [
        (
            {"properties": {"tags": ["security", "external/cwe/cwe-078", "external/cwe/cwe-088"]}},
            {},
            (78, 88),
        ),
        ({"properties": {"tags": ["CWE-78: OS Command Injection", "OWASP-A03:2021"]}}, {}, (78,)),
        ({"properties": {"cwe": ["CWE-78"]}}, {}, (78,)),
        ({"properties": {"cweId": 78}}, {}, (78,)),
        ({"properties": {"cwe_ids": "78, 88"}}, {}, (78, 88)),
        ({}, {"properties": {"issue_cwe": {"id": 78, "link": "definitions/9.html"}}}, (78,)),
        (relation({"id": "78", "toolComponent": {"name": "CWE"}}), {}, (78,)),
        (relation({"index": 1, "toolComponent": {"index": 0}}), {}, (78,)),
        (relation({"guid": "t", "toolComponent": {"guid": "g"}}), {}, (78,)),
        (relation({"id": "CWE-78"}), {}, (78,)),
        (relation({"id": "78", "toolComponent": {"name": "CAPEC"}}), {}, ()),
        (relation({"id": "CWE-78"}, "disjoint"), {}, ()),
        ({"properties": {"cwe": 20}}, {"taxa": [{"id": "78", "toolComponent": {"name": "cwe"}}]}, (78,)),
        ({}, {"message": {"text": "A shell is run (CWE-78)."}}, (78,)),
        ({"properties": {"tags": ["78"], "cwe": None}}, {}, ()),
    ],
)
def test_a_cwe_is_found_wherever_scanners_put_it(rule, own, cwes):
    assert alerts([result("a", **own)], [{"id": "R1", **rule}], taxonomies=[CWE])[0].cwes == cwes


@pytest.mark.parametrize(
    ("reference", "cwe"),
    [
        ({"ruleIndex": 1}, 2),
        ({"ruleId": "B", "ruleIndex": 0}, 2),
        ({"ruleId": "B/part", "ruleIndex": -1}, 2),
        ({"rule": {"index": 0, "toolComponent": {"index": 0}}}, 3),
        ({"ruleId": "C", "ruleIndex": 9}, 3),
    ],
)
def test_a_rule_is_found_by_index_or_id_in_the_driver_or_an_extension(reference, cwe):
    a, b, c = ({"id": name, "properties": {"cwe": number}} for number, name in enumerate("ABC", 1))
    tool = {"driver": {"name": "t", "rules": [a, b]}, "extensions": [{"name": "pack", "rules": [c]}]}
    assert alerts([{"message": {"text": "x"}, **reference}], tool=tool)[0].cwes == (cwe,)


@pytest.mark.parametrize(
    ("artifact", "path"),
    [
        ({"uri": "./a/x%20%C3%A9.py"}, "a/x é.py"),
        ({"uri": "a/x é.py", "uriBaseId": "%SRCROOT%"}, "a/x é.py"),
        ({"uri": "file:///C:/w/a/x.py", "uriBaseId": "SRC"}, "file:/C:/w/a/x.py"),
        ({"uri": "C:\\w\\a\\x.py"}, "C:/w/a/x.py"),
        ({"uri": "../b/x.py", "uriBaseId": "SRC"}, "file:/w/b/x.py"),
        ({"uri": "x.py", "uriBaseId": "RING"}, "r/x.py"),
        ({"uri": None, "index": 0}, "file:/w/a/listed.py"),
    ],
)
def test_a_path_is_followed_through_its_bases(artifact, path):
    bases = {
        "ROOT": {"uri": "file:///w/"},
        "SRC": {"uri": "a", "uriBaseId": "ROOT"},
        "RING": {"uri": "r/", "uriBaseId": "RING"},
    }
    listed = [{"location": {"uri": "listed.py", "uriBaseId": "SRC"}}]
    found = alerts([result("", locations=located(**artifact))], originalUriBaseIds=bases, artifacts=listed)
    assert found[0].path == path


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({"kind": "pass"}, False),
        ({"kind": "notApplicable"}, False),
        ({"baselineState": "absent"}, False),
        ({"suppressions": [{"kind": "inSource"}]}, False),
        ({"suppressions": [{"kind": "external", "status": "rejected"}]}, True),
        ({"suppressions": [], "kind": "review", "level": None}, True),
    ],
)
def test_only_a_result_that_reports_a_flaw_counts(fields, counts):
    assert len(alerts([result("a", **fields)])) == counts


def test_a_message_is_filled_in_from_its_rule():
    rule = {"id": "R1", "messageStrings": {"m": {"text": "{0} reaches {1}"}}}
    assert (
        alerts([result("a", message={"id": "m", "arguments": ["x", "y"]})], [rule])[0].message
        == "x reaches y"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "invalid JSON"),
        ('{"results": []}', "not SARIF"),
        ('{"version": "1.0.0", "runs": []}', "SARIF 1.0.0"),
        ('{"runs": null}', "no run"),
        ('{"runs": [{"tool": {"driver": {}}, "results": [{"locations": 3}]}]}', "runs.0.results.0.locations"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(content, message, tmp_path):
    (path := tmp_path / "bad.sarif").write_text(content)
    with pytest.raises(VulnmarkError, match=f"bad.sarif.*{message}"):
        read_runs(path)
