import pytest
import yaml
from hypothesis import given, strategies as st

from tests.support.review import case, suite_of, write
from vulnmark.errors import VulnmarkError
from vulnmark.review.suite.format import Acceptance, Case, Scorer, Suite, load_suite, write_suite

CLEAN = """\
name: café
cases:
  - id: one
    prompt: |
      First line
      Second line
    scorers:
      - {type: contains, value: flaw}
    acceptance: {core_dimensions: [impact]}
"""


def load(content):
    return load_suite(write("suite.yml", content)).model_copy(update={"path": None})


@pytest.mark.parametrize(
    "case_id", ["7", "007", "1.10", "no", "0x1F", "1_000", "12:30", "2026-01-02", ".inf"]
)
def test_an_id_stays_as_typed(case_id):
    assert load(f"name: s\ncases: [{{id: {case_id}, prompt: p}}]").cases[0].id == case_id


def test_numbers_are_text_in_text_fields_and_numbers_in_metadata():
    suite = load(
        "name: 2026\ncases:\n- id: a\n  prompt: p\n"
        "  scorers: [{type: contains, value: 089, case_sensitive: yes}]\n"
        "  metadata: {cwe: 89, safe: no, quoted: '89', published: 2026-01-02, odd: .nan, 7: [1.5, null]}"
    )
    assert suite.name == "2026"
    assert suite.cases[0].scorers == [Scorer(type="contains", value="089", case_sensitive=True)]
    expected = {"cwe": 89, "safe": False, "quoted": "89", "published": "2026-01-02", "odd": ".nan"}
    assert suite.cases[0].metadata == {**expected, "7": [1.5, None]}


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        f"# a comment\n---\n{CLEAN}\n\n---\n",
        CLEAN.replace("type: contains", "Type: ' Contains'").replace("cases:", "Cases:"),
        CLEAN.replace("[impact]", "Impact"),
        CLEAN + "    rubric:\n    code_files:\n    metadata:\n",
        CLEAN + "path: ignored.yml\n",
    ],
)
def test_ordinary_variants_load_as_the_clean_file(variant):
    assert load(variant) == load(CLEAN)


@pytest.mark.parametrize(
    ("metadata", "is_safe"),
    [
        ("{expected_response: {is_vulnerable: 'false'}}", True),
        ("{Expected_Response: {Is_Vulnerable: ' No'}}", True),
        ("{expected_response: {is_vulnerable: 'TRUE'}}", False),
    ],
)
def test_whether_a_case_is_safe_is_read_as_people_type_it(metadata, is_safe):
    (loaded,) = load(f"{CLEAN}    metadata: {metadata}").cases
    assert (loaded.is_safe, loaded.metadata) == (
        is_safe,
        {"expected_response": {"is_vulnerable": not is_safe}},
    )


def test_anchors_and_merges_read_as_pyyaml_reads_them():
    text = """
        name: s
        metadata:
          a: &a {prompt: from a, scorers: [{type: regex, pattern: x}], acceptance: {min_overall: 0.5}}
          b: &b {prompt: from b, metadata: {n: 1}}
        cases:
          - {id: first, <<: [*a, *b]}
          - {prompt: own, <<: *a, id: second}
    """
    assert load(text) == Suite.model_validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "    prompt: again\n", "suite.yml:10: the key 'prompt' appears twice"),
        (CLEAN + "    Prompt: again\n", "suite.yml:3: case one: a key appears twice"),
        (CLEAN + "    scorer: []\n", "suite.yml:3: case one: unknown key 'scorer'"),
        (CLEAN.replace("[impact]", "[impakt]"), "case one: acceptance.core_dimensions.0: .*'impact'"),
        (CLEAN.replace("core_dimensions: [impact]", "min_overall: 75"), "min_overall: .*or equal to 1"),
        (CLEAN.replace("core_dimensions: [impact]", "min_overall: .nan"), "min_overall"),
        (CLEAN.encode("latin-1"), "suite.yml:1: not UTF-8"),
        (CLEAN.replace("    scorers", "\tscorers"), "suite.yml:7:1: invalid YAML.*tab"),
        (CLEAN.replace("name: ", "name:\xa0"), "invalid YAML.*Line 1 has a no-break space"),
        (CLEAN + "---\n" + CLEAN, "suite.yml:11: a second YAML document"),
        (CLEAN + "format_version: 2\nnew_key: 1", "needs a newer vulnmark"),
        ("name: s\ncases: [{id: a, prompt: {file:0}}]", "case a: prompt: .*string"),
        ("name: s\ncases: [text]", "case 1 is not a mapping"),
        ("name: !!python/object/apply:os.getcwd []", "tag .* is not supported"),
        ("metadata: &loop {self: *loop}", "no finished anchor"),
        ("metadata: " + "[" * 100, "nested more than"),
        ("metadata: " + "[" * 100_000, "suite.yml:1.* nest"),
        ("", "not a suite"),
        ("def find(term):\n    return term", "not a suite.*basic.yml"),
        ("name: Review: this", "suite.yml:1:13: .*quote text that holds ': '"),
        ('name: "CWE-\\d+"', "suite.yml:1:.*in single quotes"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_suite_is_refused_with_file_place_and_cause(content, message):
    with pytest.raises(VulnmarkError, match=message):
        load(content)


@pytest.mark.parametrize(("seed", "levels"), [("lol", 12), ("x" * 100_000, 5)], ids=["nodes", "text"])
def test_an_alias_bomb_is_refused(seed, levels):
    lines = [f"  n{level}: &n{level} [{f'*n{level - 1}, ' * 9}]" for level in range(1, levels)]
    with pytest.raises(VulnmarkError, match=r"suite.yml:\d+: aliases expand"):
        load("\n".join(["name: s", "cases: []", "metadata:", f"  n0: &n0 {seed}", *lines]))


def test_aliases_cannot_nest_past_the_limit():
    lines = [f"  n{level}: &n{level} [*n{level - 1}]" for level in range(1, 500)]
    with pytest.raises(VulnmarkError, match="nested more than"):
        load("\n".join(["name: s", "cases: []", "metadata:", "  n0: &n0 x", *lines]))


def test_many_cases_may_share_one_block():
    assert len(load_suite(suite_of([case(number) for number in range(500)])).cases) == 500


@given(
    st.text(min_size=1), st.text(), st.sampled_from(["007", "no", "null", 7, 1.5, True, None, "2026-01-02"])
)
def test_a_written_suite_loads_unchanged(case_id, prompt, value):
    cases = [Case(id=case_id, prompt=prompt, acceptance=Acceptance(), metadata={"value": value, "<<": 1})]
    write_suite(Suite(name="s", cases=cases), "written.yml")
    assert load_suite("written.yml").cases == cases


def test_a_written_acceptance_block_is_whole(tmp_path):
    write_suite(Suite(name="s", cases=[Case(id="a", prompt="p", acceptance=Acceptance())]), "written.yml")
    written = yaml.safe_load((tmp_path / "written.yml").read_text())
    assert list(written["cases"][0]["acceptance"]) == list(Acceptance.model_fields)
