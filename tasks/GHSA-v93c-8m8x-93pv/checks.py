"""Model-written. Thousands of addresses are linked quickly, and with the same result as a few."""

import pytest
from vulnmark_checks import limits, probe


def anchor(address, text=None):
    return f'<a href="{address}">{text or address}</a>'


WEB, MAIL = "http://site.test/a", "mailto:me@site.test"
LINKED = {WEB: anchor(WEB), MAIL: anchor(MAIL, "me@site.test")}
AVOIDED_WEB, AVOIDED_MAIL = "http://localhost/a", "mailto:me@example.com"
GAP = " some more words" * 15 + " "


def test_many_addresses_are_linked_quickly():
    for before, addresses in [
        ("", [WEB] * 5000),
        ("<b>first</b>", [MAIL] * 5000),
        ("", [MAIL, AVOIDED_WEB] * 2500),
        ("", [WEB] * 2500 + [AVOIDED_MAIL] * 2500 + [MAIL]),
    ]:
        with limits(cpu_seconds=2):
            html = probe.link(f"<p>{before}{GAP.join(addresses)}</p>")
        is_right = html == f"<p>{before}{GAP.join(LINKED.get(one, one) for one in addresses)}</p>"
        assert is_right


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        (f"See {WEB}, {MAIL} or {WEB}.", f"See {LINKED[WEB]}, {LINKED[MAIL]} or {LINKED[WEB]}."),
        (f"{AVOIDED_WEB} {WEB} {AVOIDED_MAIL} end", f"{AVOIDED_WEB} {LINKED[WEB]} {AVOIDED_MAIL} end"),
        (
            f"<code>{WEB}</code> {WEB} <b>{MAIL}</b>",
            f"<code>{WEB}</code> {LINKED[WEB]} <b>{LINKED[MAIL]}</b>",
        ),
        (f"{WEB}/{MAIL} {MAIL}", f"{anchor(WEB + '/mailto')}:me@site.test {LINKED[MAIL]}"),
        ("no address", "no address"),
    ],
)
def test_the_result_is_as_before(text, linked):
    assert probe.link(f"<p>{text}</p>") == f"<p>{linked}</p>"


def test_a_callers_patterns_are_honoured():
    patterns = [r"(?P<body>ftp://(?P<host>[a-z.]+))", r"irc:(?P<body>(?P<host>[a-z]+))"]
    html = probe.link(
        f"<p>irc:chat ftp://skip ftp://files {WEB}</p>", link_regexes=patterns, avoid_hosts=["^skip"]
    )
    assert html == f"<p>{anchor('irc:chat', 'chat')} ftp://skip {anchor('ftp://files')} {WEB}</p>"
