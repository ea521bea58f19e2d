"""A suite of one fixed flaw, its export in ./scan, and SARIF files about it."""

import json

import vulnmark
from tests.support.history import PY, PY_FIXED, repository
from tests.support.review import records, write

PATH = "app/my jobs.py"
MODEL = "sarif:found.sarif"
RULE = {"id": "R1", "properties": {"tags": ["external/cwe/cwe-078"]}}


def exported_pair():
    """The folders of the vulnerable case and of its control."""
    repository({PATH: PY}, {PATH: PY_FIXED})
    vulnmark.import_suite("git", "repo", "HEAD=CWE-78", output="suite.yml")
    return list(vulnmark.export_suite("suite.yml", output="scan").values())


def located(uri, line=10, **artifact):
    return [
        {"physicalLocation": {"artifactLocation": {"uri": uri, **artifact}, "region": {"startLine": line}}}
    ]


def result(folder, line=10, path=PATH, **fields):
    return {
        "ruleId": "R1",
        "message": {"text": "Bad"},
        "locations": located(f"{folder}/{path}", line),
        **fields,
    }


def run(results, rules=(RULE,), **fields):
    return {"tool": {"driver": {"name": "t", "rules": list(rules)}}, "results": results, **fields}


def write_sarif(*runs):
    return write("found.sarif", json.dumps({"version": "2.1.0", "runs": runs}))


def scored(model=MODEL, notices=None, **options):
    """The model's records."""
    progress = vulnmark.Progress()
    progress.notice = ([] if notices is None else notices).append
    vulnmark.run_suites("suite.yml", model, progress=progress, **options)
    return [record for record in records() if record["model"] == model]


def outcomes(found):
    """Each rank, or the status of an error."""
    return [each["hits"]["rank"] if each["status"] == "completed" else each["status"] for each in found]
