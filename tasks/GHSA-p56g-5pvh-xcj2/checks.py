"""Model-written. Many unwanted siblings are removed quickly, and with the same result as a few."""

import pytest
from vulnmark_checks import limits, probe

HOSTS = {"host_whitelist": ["video.test"]}
VIDEO = '<iframe src="https://video.test/1"></iframe>'
TEXT = "some words " * 15
# What is repeated, what is left of it, how often, and the options.
FLOODS = {
    "script": (f"<script>a</script>{TEXT}", TEXT, 12_000, {}),
    "comment": (f"<!--a-->{TEXT}", TEXT, 12_000, {}),
    "unwrapped": (f"<blink>a</blink>{TEXT}", f"a{TEXT}", 12_000, {}),
    "frame": (f'<iframe src="https://other.test/"></iframe>{TEXT}', TEXT, 12_000, HOSTS),
    "unknown": (f"<x>a</x>{TEXT}", f"a{TEXT}", 12_000, {}),
    "param": (f"<param></param>{TEXT}", TEXT, 12_000, {}),
    "style": (f'<style type="text/javascript"></style>{TEXT}', TEXT, 12_000, {}),
    "link": (f'<link rel="stylesheet">{TEXT}', TEXT, 12_000, {"links": False}),
    "no text": ("<form></form>", "", 40_000, {}),
}


def test_floods_are_cleaned_quickly():
    for name, (unit, left, count, options) in FLOODS.items():
        with limits(cpu_seconds=2.5):
            html = probe.clean(f"<div>start{unit * count}<p>end</p></div>", options)
        is_right = html == f"<div>start{left * count}<p>end</p></div>"
        assert is_right, name


@pytest.mark.parametrize(
    ("markup", "options", "left"),
    [
        ("1<script>a</script>2<b>3</b>4<!--a-->5<input>6", {}, "12<b>3</b>456"),
        ("1<blink>2<x>3<b>4</b>5<script>a</script>6</x>7</blink>8", {}, "123<b>4</b>5678"),
        ("<form>1<button><i>a</i></button>2<p>3</p>4</form>5", {}, "12<p>3</p>45"),
        (f'1<iframe src="https://other.test/"></iframe>2{VIDEO}3', HOSTS, f"12{VIDEO}3"),
        ('<link rel="stylesheet">1<link rel="icon">2', {"links": False}, '1<link rel="icon">2'),
        ('<style type="text/javascript">a</style>1<style>b{}</style>2', {}, "1<style>b{}</style>2"),
    ],
)
def test_the_result_is_as_before(markup, options, left):
    assert probe.clean(f"<div>{markup}</div>", options) == f"<div>{left}</div>"


def test_a_subclass_spares_single_elements():
    spared = '<button class="spare">1</button>2<form class="spare">3</form>'
    assert (
        probe.clean_sparing(f"<div><button>a</button>{spared}<form>4</form></div>") == f"<div>{spared}4</div>"
    )


class TestRegression:
    """The project tests its defaults in doctests that do not run under pytest."""

    def test_the_defaults_still_clean(self):
        for markup, left in {
            '<script>mark()</script><p onclick="mark()" class="a">b</p>': '<p class="a">b</p>',
            '<a href="javascript:mark()">a</a><a href="/b">b</a>': '<a href="">a</a><a href="/b">b</a>',
            '<form><input>a</form><iframe src="/b"></iframe><!--c--><x>d</x>': "ad",
        }.items():
            assert probe.clean(f"<div>{markup}</div>", {}) == f"<div>{left}</div>"
