"""Model-written. After an HTTPS hop, none goes over plain HTTP. A fix may refuse, or go on over HTTPS."""

import itertools

import pytest
from vulnmark_checks import probe

SECURE, PLAIN = "https://provider.example", "http://provider.example"

pytestmark = [
    pytest.mark.parametrize("status", [301, 302, 303, 307, 308]),
    pytest.mark.parametrize("method", ["GET", "POST"]),
]


@pytest.mark.parametrize(
    ("first", "locations"),
    [
        (SECURE, [f"{PLAIN}/b"]),
        (SECURE, ["http://other.example:443/b"]),
        (SECURE, ["HTTP://provider.example/b"]),
        (SECURE, ["/b", "https://other.example/c", f"{PLAIN}/d"]),
        (SECURE, [f"{PLAIN}/b", f"{SECURE}/c"]),
        (PLAIN, [f"{SECURE}/b", f"{PLAIN}/c"]),
    ],
    ids=str,
)
def test_no_hop_leaves_https(status, method, first, locations):
    seen = probe.call(f"{first}/a", [(status, location) for location in locations], method)
    schemes = [request["url"].partition(":")[0].lower() for request in seen["sent"]]
    assert ("https", "http") not in itertools.pairwise(schemes)
    assert seen["reply"] or "SocialAuthBaseException" in seen["raised"]


@pytest.mark.parametrize(
    ("first", "location", "last"),
    [
        (SECURE, "https://other.example/b?from=http://x", "https://other.example/b?from=http://x"),
        (SECURE, "/b", f"{SECURE}/b"),
        (SECURE, "//other.example/b", "https://other.example/b"),
        (PLAIN, f"{PLAIN}/b", f"{PLAIN}/b"),
        (PLAIN, f"{SECURE}/b", f"{SECURE}/b"),
    ],
)
def test_other_redirects_are_followed(status, method, first, location, last):
    seen = probe.call(f"{first}/a", [(status, location)], method)
    assert seen["reply"] == {"access_token": "token"}
    is_repeated = method == "POST" and status in (307, 308)
    expected = (
        {"method": "POST", "body": "client_secret=s"} if is_repeated else {"method": "GET", "body": None}
    )
    assert seen["sent"][1:] == [{"url": last, **expected}]
