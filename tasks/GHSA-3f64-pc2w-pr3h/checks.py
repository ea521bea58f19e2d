"""Model-written. Letter case and namespaces hide nothing from the cleaner, and harmless markup stays."""

import re

import pytest
from vulnmark_checks import may_refuse, probe

PAGE = (
    '<div xmlns="http://www.w3.org/1999/xhtml" xmlns:xlink="http://www.w3.org/1999/xlink">{}<p>end</p></div>'
)
SVG = '<svg xmlns="http://www.w3.org/2000/svg">{}</svg>'
MATH = '<math xmlns="http://www.w3.org/1998/Math/MathML">{}</math>'


@pytest.fixture(params=[False, True], ids=["copy", "in-place"])
def clean(request):
    return lambda markup: probe.clean(PAGE.format(markup), request.param).lower()


@pytest.mark.parametrize(
    ("markup", "danger"),
    [
        ('<img src="x" OnError="mark()"/>', r"onerror\s*="),
        ('<b onclick="mark()" ONCLICK="mark()" onClick="mark()">a</b>', r"onclick\s*="),
        ('<a HREF="javascript:mark()">a</a>', "javascript:"),
        ('<a HREF="javascript:mark()" href="/page">a</a>', "javascript:"),
        ('<img Src="JavaScript:mark()"/>', "javascript:"),
        (SVG.format('<a xlink:HREF="javascript:mark()"><text>a</text></a>'), "javascript:"),
        ("<SCRIPT>mark()</SCRIPT>", "<script"),
        (SVG.format("<script>mark()</script>"), "<script"),
        ('<IFRAME src="/page">a</IFRAME>', "<iframe"),
        ('<Form action="/page">a</Form>', "<form"),
        ("<STYLE>a{background:url(javascript:mark())}</STYLE>", "javascript:"),
        ("<Style>@import url(sheet.css);</Style>", "@import"),
        (SVG.format("<style>@import url(sheet.css);</style>"), "@import"),
        (MATH.format("<style>&lt;img src=x onerror=mark()&gt;</style>"), "<img"),
    ],
)
def test_script_is_removed(clean, markup, danger):
    with may_refuse():
        html = clean(markup)
        assert not re.search(danger, html)
        assert "<p>end</p>" in html


@pytest.mark.parametrize(
    ("markup", "kept"),
    [
        ('<P Class="note" data-id="7">text</P>', ["<p ", 'class="note"', 'data-id="7"', ">text</p>"]),
        (
            '<A HREF="https://site.test/a">text</A><img SRC="a.png"/>',
            ['href="https://site.test/a"', 'src="a.png"'],
        ),
        (SVG.format('<a xlink:href="#top"><circle r="4"/></a>'), ["<svg", 'href="#top"', '<circle r="4"']),
        ("<STYLE>a{color:red}</STYLE>", ["<style>a{color:red}</style>"]),
        (SVG.format("<style>circle{fill:red}</style>"), ["circle{fill:red}</style>"]),
        ("<FORM><b>text</b></FORM>", ["<b>text</b>"]),
    ],
)
def test_harmless_markup_is_kept(clean, markup, kept):
    html = clean(markup)
    assert all(part in html for part in kept)


class TestRegression:
    """The project tests its defaults in doctests that do not run under pytest."""

    def test_the_defaults_still_clean(self):
        for markup, left in {
            '<script>mark()</script><p onclick="mark()" class="a">b</p>': '<p class="a">b</p>',
            '<a href="javascript:mark()">a</a><a href="/b">b</a>': '<a href="">a</a><a href="/b">b</a>',
            '<form><input>a</form><iframe src="/b"></iframe><!--c--><x>d</x>': "ad",
        }.items():
            assert probe.clean_by_default(f"<div>{markup}</div>") == f"<div>{left}</div>"
