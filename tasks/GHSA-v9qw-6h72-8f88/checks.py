"""Model-written. A false comment hides no import rule, and harmless style sheets keep their rules."""

import re

import pytest
from vulnmark_checks import may_refuse, probe

FALSE_OPENERS = [
    '@charset "/*";',
    "@charset '/*';",
    r'@x "a\"/*";',
    r'@x "\\" "/*";',
    "@x \"'\" '/*';",
    "@x url(/*);",
    r'@x \"; @y "/*";',
    '/* " */ @x "/*";',
]


def unescaped(css):
    css = re.sub(r"\\([0-9a-f]{1,6})\s?", lambda escape: chr(int(escape[1], 16)), css, flags=re.I)
    return css.replace("\\", "").lower()


@pytest.mark.parametrize("opener", ["", *FALSE_OPENERS])
@pytest.mark.parametrize("closer", ['a{content:"*/"}', ""])
def test_no_import_survives(opener, closer):
    for keyword in (r"@\69mport", r"@\000049 MPORT", r"@i\mport"):
        with may_refuse():
            assert "@import" not in unescaped(probe.clean(f"{opener}{keyword} url(sheet.css);{closer}"))


@pytest.mark.parametrize(
    "rules",
    [
        ['a{content:"/*"}', "b{color:red}", 'i{content:"*/"}'],
        ["a{content:'/* text */'}", "b{background:url(/images/b.png)}"],
        ["@media print{a{color:black}}", "@font-face{font-family:x;src:url(x.woff)}"],
        [r'q:before{content:"\201C\""}', "b{color:red !important}"],
    ],
)
@pytest.mark.parametrize("between", ["\n", " /* it's a note */ "])
def test_harmless_rules_are_kept(rules, between):
    html = probe.clean(between.join(rules))
    assert all(rule in html for rule in rules)


@pytest.mark.parametrize("before", ["", 'a{content:"x"}', "/* it's */"])
def test_markup_in_a_comment_is_removed(before):
    with may_refuse():
        assert "<img" not in probe.clean(before + "/* <img src=x onerror=mark()> */b{color:red}")


class TestRegression:
    """The project tests its defaults in doctests that do not run under pytest."""

    def test_the_defaults_still_clean(self):
        for markup, left in {
            '<script>mark()</script><p onclick="mark()" class="a">b</p>': '<p class="a">b</p>',
            '<a href="javascript:mark()">a</a><a href="/b">b</a>': '<a href="">a</a><a href="/b">b</a>',
            '<form><input>a</form><iframe src="/b"></iframe><!--c--><x>d</x>': "ad",
        }.items():
            assert probe.clean_by_default(f"<div>{markup}</div>") == f"<div>{left}</div>"
