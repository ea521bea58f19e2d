"""Model-written. Logs in through a model of Microsoft's directory, whose HTTP replies are mocked."""

import json
import re
import time
from urllib.parse import parse_qsl, urlsplit

import jwt
import responses
from cryptography.hazmat.primitives.asymmetric import rsa
from social_core.actions import do_auth, do_complete
from social_core.backends.azuread_tenant import AzureADTenantOAuth2, AzureADV2TenantOAuth2
from social_core.tests.models import TestStorage, TestUserSocialAuth, User
from social_core.tests.strategy import TestStrategy

HOST = "login.example"
KEY = rsa.generate_private_key(65537, 2048)
PUBLIC_KEY = {**jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True), "kid": "k"}


def issuer(version, tenant):
    return f"https://{HOST}/{tenant}/v2.0" if version == 2 else f"https://sts.example/{tenant}/"


def log_in(tenants, version, settings, users_tenant):
    """`tenants` has the issuer's tenant for each authority. Gives the names of those who were logged in."""
    User.reset_cache()
    TestUserSocialAuth.reset_cache()
    backend_class = {1: AzureADTenantOAuth2, 2: AzureADV2TenantOAuth2}[version]
    strategy = TestStrategy(TestStorage)
    own = {"KEY": "client", "SECRET": "secret", "AUTHORITY_HOST": HOST, **settings}
    own["AUTHENTICATION_BACKENDS"] = [f"{backend_class.__module__}.{backend_class.__name__}"]
    own.update(LOGIN_REDIRECT_URL="/home", LOGIN_ERROR_URL="/error")
    strategy.set_settings({f"SOCIAL_AUTH_{name}": value for name, value in own.items()})

    def discovery(request):
        name = urlsplit(request.url).path.split("/")[1].lower()
        document = {
            "issuer": issuer(2 if "/v2.0/" in request.url else 1, tenants.get(name, name)),
            "jwks_uri": f"https://{HOST}/{name}/discovery/keys",
        }
        return 200, {}, json.dumps(document)

    logged_in, now = [], int(time.time())
    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        mock.add_callback("GET", re.compile(r".*/\.well-known/openid-configuration"), discovery)
        mock.get(re.compile(r".*/keys"), json={"keys": [PUBLIC_KEY]})
        query = dict(parse_qsl(urlsplit(do_auth(backend_class(strategy, "/complete/")).url).query))
        claims = {"iss": issuer(version, users_tenant), "tid": users_tenant, "aud": "client", "sub": "7"}
        claims.update(name="alice", iat=now, exp=now + 600, nonce=query.get("nonce"))
        id_token = jwt.encode(claims, KEY, "RS256", headers={"kid": "k"})
        mock.post(
            re.compile(r".*/token"), json={"access_token": "a", "token_type": "bearer", "id_token": id_token}
        )
        strategy = strategy.new_request()
        backend = backend_class(strategy, "/complete/")
        strategy.set_request_data({"state": query["state"], "code": "code"}, backend)
        do_complete(backend, lambda backend, user, social: logged_in.append(user.username))
    return logged_in
