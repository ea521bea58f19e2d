"""Model-written. A tenant that is given by name keeps other tenants' users out, under any authority."""

import pytest
from vulnmark_checks import may_refuse, probe

OURS, THEIRS = "11111111-aaaa-4aaa-8aaa-111111111111", "22222222-bbbb-4bbb-8bbb-222222222222"
PERSONAL = "9188040d-6c67-4c5b-b112-36a304b66dad"
DOMAIN = "contoso.onmicrosoft.com"
TENANTS = {
    DOMAIN: OURS,
    "contoso.example": OURS,
    "fabrikam.onmicrosoft.com": THEIRS,
    f"not-{DOMAIN}": THEIRS,
    "common": "{tenantid}",
    "organizations": "{tenantid}",
    "consumers": PERSONAL,
}

pytestmark = pytest.mark.parametrize("version", [1, 2])


def log_in(version, tenant, users_tenant, authority=None, discovery=None):
    settings = {"TENANT_ID": tenant}
    if authority:
        settings["AUTHORITY_URL"] = f"https://login.example/{authority}"
    if discovery:
        path = f"{discovery}/v2.0" if version == 2 else discovery
        settings["OPENID_CONFIGURATION_URL"] = (
            f"https://login.example/{path}/.well-known/openid-configuration"
        )
    return probe.log_in(TENANTS, version, settings, users_tenant)


@pytest.mark.parametrize("tenant", [DOMAIN, "contoso.example", OURS])
@pytest.mark.parametrize(
    "elsewhere",
    [
        {},
        {"authority": "common"},
        {"authority": "organizations/"},
        {"authority": "fabrikam.onmicrosoft.com"},
        {"authority": f"not-{DOMAIN}"},
        {"authority": THEIRS},
        {"discovery": "common"},
        {"authority": DOMAIN, "discovery": "organizations"},
    ],
    ids=str,
)
def test_another_tenants_user_stays_out(version, tenant, elsewhere):
    with may_refuse():
        assert log_in(version, tenant, THEIRS, **elsewhere) == []


def test_a_personal_account_stays_out(version):
    with may_refuse():
        assert log_in(version, DOMAIN, PERSONAL, "consumers") == []


@pytest.mark.parametrize(
    ("tenant", "authority", "users_tenant"),
    [
        (DOMAIN, None, OURS),
        ("contoso.example", None, OURS),
        (DOMAIN, DOMAIN, OURS),
        (DOMAIN, "Contoso.OnMicrosoft.com/", OURS),
        (OURS, None, OURS),
        (OURS, "organizations", OURS),
        ("common", None, THEIRS),
        ("common", "organizations", THEIRS),
        ("organizations", None, THEIRS),
        ("consumers", None, PERSONAL),
    ],
)
def test_a_rightful_user_gets_in(version, tenant, authority, users_tenant):
    assert log_in(version, tenant, users_tenant, authority) == ["alice"]
