"""Model-written. Details change a user's profile, and never the account's state or private attributes."""

import pytest
from vulnmark_checks import probe

STATE = ["active", "verified", "email_verified", "is_authenticated", "is_active", "is_staff"]
USER = {
    **dict.fromkeys(STATE, False),
    "first_name": "Old",
    "display_name": "Old",
    "home_town": "Old",
    "uid": "local-1",
    "type": "guest",
    "_state": {"db": "main"},
    "_password_hash": "old",
}
UNPROTECTED = {"NO_DEFAULT_PROTECTED_USER_FIELDS": True}
PROFILE = {
    "id": 7,
    "name": "alice",
    "slug": "alice",
    "displayName": "Alice",
    "emailAddress": "alice@example.com",
    "type": "NORMAL",
    "active": True,
    "links": {"self": [{"href": "https://bitbucket.example/users/alice"}]},
    "avatarUrl": "https://bitbucket.example/alice.png",
}


def assert_changes(user, **changes):
    assert user["held"] == user["saved"] == {**USER, **changes}


@pytest.mark.parametrize("settings", [{}, UNPROTECTED], ids=str)
@pytest.mark.parametrize(
    ("name", "value"),
    [("__dict__", {**USER, "is_staff": True}), ("_state", {"db": "other"}), ("_password_hash", "new")],
)
def test_a_private_attribute_is_never_set(settings, name, value):
    user = probe.with_details(USER, settings, {name: value, "first_name": "New"})
    assert_changes(user, first_name="New")


@pytest.mark.parametrize("name", STATE)
def test_the_accounts_state_is_protected(name):
    assert_changes(probe.with_details(USER, {}, {name: True, "first_name": "New"}), first_name="New")


@pytest.mark.parametrize("name", [*STATE, "_password_hash"])
def test_a_mapping_does_not_lift_the_protection(name):
    settings = {"USER_FIELD_MAPPING": {"flag": name, "city": "home_town"}}
    assert_changes(probe.with_details(USER, settings, {"flag": True, "city": "New"}), home_town="New")


@pytest.mark.parametrize("name", STATE)
def test_the_setting_lifts_the_protection(name):
    assert_changes(probe.with_details(USER, UNPROTECTED, {name: True}), **{name: True})


def test_custom_fields_are_updated():
    details = {"home_town": "New", "type": "member"}
    assert_changes(probe.with_details(USER, {}, details), **details)


@pytest.mark.parametrize("settings", [{}, UNPROTECTED], ids=str)
def test_bitbuckets_account_state_stays_with_the_association(settings):
    user = probe.with_bitbucket_profile(USER, settings, PROFILE)
    assert_changes(user, display_name="Alice")
    assert (user["extra_data"]["type"], user["extra_data"]["active"]) == ("NORMAL", True)
