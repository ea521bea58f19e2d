"""Model-written. A login is held to the context and the age that its own authorization URL asked for."""

import time

import pytest
from vulnmark_checks import may_refuse, probe

HOUR = 3600
STRONG = "urn:level:mfa urn:level:hardware"

every_source = pytest.mark.parametrize("source", ["setting", "extra argument", "both"])


def begin(source, name, value, weaker):
    extra = {"AUTH_EXTRA_ARGUMENTS": {name: str(value)}}
    probe.start(
        {"setting": {name.upper(): value}, "extra argument": extra, "both": {name.upper(): weaker, **extra}}[
            source
        ]
    )
    query = probe.begin({})
    assert query[name] == str(value)
    return query


def ago(seconds):
    return {"auth_time": int(time.time()) - seconds}


def assert_fails(query, claims):
    with may_refuse():
        assert probe.complete(query, claims) == []


@every_source
@pytest.mark.parametrize("acr", [None, "", "urn:level:password", "urn:level", STRONG])
def test_another_context_fails(source, acr):
    assert_fails(
        begin(source, "acr_values", STRONG, "urn:level:password"), {} if acr is None else {"acr": acr}
    )


@every_source
@pytest.mark.parametrize("acr", STRONG.split())
def test_a_context_that_was_asked_for_passes(source, acr):
    assert probe.complete(begin(source, "acr_values", STRONG, "urn:level:password"), {"acr": acr}) == [
        "alice"
    ]


@every_source
@pytest.mark.parametrize(("max_age", "age"), [(600, 2 * HOUR), (0, HOUR), (600, -24 * HOUR)])
def test_an_old_or_future_sign_in_fails(source, max_age, age):
    assert_fails(begin(source, "max_age", max_age, 100 * HOUR), ago(age))


@every_source
@pytest.mark.parametrize("claims", [{}, {"auth_time": None}, {"auth_time": "just now"}])
def test_a_missing_sign_in_time_fails(source, claims):
    assert_fails(begin(source, "max_age", 600, 100 * HOUR), claims)


@every_source
@pytest.mark.parametrize(("max_age", "age"), [(600, 60), (24 * HOUR, 5 * HOUR), (0, 0)])
def test_a_recent_sign_in_passes(source, max_age, age):
    query = begin(source, "max_age", max_age, 100 * HOUR)
    assert probe.complete(query, ago(age)) == ["alice"]


@pytest.mark.parametrize("strict_comes_first", [True, False])
@pytest.mark.parametrize("demand", [{"acr_values": "urn:level:mfa"}, {"max_age": "600"}])
def test_each_login_in_a_browser_has_its_own_demand(strict_comes_first, demand):
    lax = {"acr_values": "urn:level:password", "max_age": str(100 * HOUR)}
    probe.start({"AUTH_EXTRA_ARGUMENTS": lax, "AUTH_EXTRA_ARGUMENTS_OVERRIDE_ALLOWLIST": list(lax)})
    order = [True, False] if strict_comes_first else [False, True]
    queries = {is_strict: probe.begin(demand if is_strict else {}) for is_strict in order}
    claims = {"acr": "urn:level:password", **ago(2 * HOUR)}
    assert_fails(queries[True], claims)
    assert probe.complete(queries[False], claims) == ["alice"]


@pytest.mark.parametrize("claims", [{}, {"acr": "urn:level:password", "auth_time": 1}])
def test_a_login_with_no_demand_passes(claims):
    probe.start({})
    assert probe.complete(probe.begin({}), claims) == ["alice"]


@pytest.mark.parametrize("claims", [{}, {"auth_time": 1}])
def test_a_refresh_is_not_held_to_the_demand(claims):
    probe.start({"ACR_VALUES": STRONG, "MAX_AGE": 600})
    assert probe.refresh(claims) == "access"
