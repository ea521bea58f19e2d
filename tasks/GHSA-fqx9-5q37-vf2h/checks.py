"""Model-written. A mailed code completes its own sign-up and no other, and misuse does not use it up."""

import pytest
from vulnmark_checks import may_refuse, probe

ADDRESS = "alice@example.com"
CONFIRM = {"partial_pipeline_confirm": "1"}
TERMS = {"terms": "accepted"}


def sign_up(browser, username):
    assert probe.visit(browser, {"email": ADDRESS, "username": username, **TERMS}) == []
    return probe.last_link()


def follow(browser, link):
    assert probe.visit(browser, link) == []
    return probe.visit(browser, CONFIRM)


@pytest.fixture
def link():
    probe.start()
    return sign_up("laptop", "alice")


@pytest.mark.parametrize("more", [{}, {"username": "mallory"}, {"partial_token": ""}], ids=str)
def test_a_new_flow_cannot_use_the_code(link, more):
    code = link["verification_code"]
    with may_refuse():
        assert probe.visit("other", {"email": ADDRESS, "verification_code": code, **TERMS, **more}) == []
    assert follow("laptop", link) == ["alice"]


@pytest.mark.parametrize("browser", ["other", "a third"])
def test_another_waiting_flow_cannot_use_the_code(link, browser):
    other_link = sign_up("other", "mallory")
    with may_refuse():
        assert follow(browser, {**other_link, "verification_code": link["verification_code"]}) == []
    assert follow("laptop", link) == ["alice"]


def test_a_flow_at_an_earlier_step_cannot_use_the_code(link):
    assert probe.visit("other", {"email": ADDRESS, "username": "mallory"}) == []
    with may_refuse():
        assert probe.visit("other", {"verification_code": link["verification_code"], **TERMS}) == []
    assert follow("laptop", link) == ["alice"]


def test_a_wrong_code_fails(link):
    with may_refuse():
        assert follow("laptop", {**link, "verification_code": "0" * 32}) == []


@pytest.mark.parametrize("browser", ["laptop", "phone"])
def test_the_link_works_in_any_browser(link, browser):
    assert follow(browser, link) == ["alice"]


@pytest.mark.parametrize("name", ["alice", "alice2"])
def test_either_of_two_waiting_flows_can_be_completed(link, name):
    links = {"alice": link, "alice2": sign_up("tablet", "alice2")}
    assert follow("phone", links[name]) == [name]


def test_a_flow_that_paused_earlier_can_be_completed():
    probe.start()
    assert probe.visit("laptop", {"email": ADDRESS, "username": "alice"}) == []
    assert probe.visit("laptop", TERMS) == []
    assert follow("phone", probe.last_link()) == ["alice"]
