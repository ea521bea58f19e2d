"""Model-written. One browser that logs in through an OpenID Connect provider whose replies are mocked."""

import time
from urllib.parse import parse_qsl, urlsplit

import jwt
import responses
from cryptography.hazmat.primitives.asymmetric import ec
from social_core.actions import do_auth, do_complete
from social_core.backends.open_id_connect import OpenIdConnectAuth
from social_core.tests.models import TestStorage, TestUserSocialAuth, User
from social_core.tests.strategy import TestStrategy

ISSUER = "https://provider.example"
KEY = ec.generate_private_key(ec.SECP256R1())
PUBLIC_KEY = {**jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True), "kid": "k", "alg": "ES256"}
DISCOVERY = {
    "issuer": ISSUER,
    "authorization_endpoint": f"{ISSUER}/authorize",
    "token_endpoint": f"{ISSUER}/token",
    "userinfo_endpoint": f"{ISSUER}/userinfo",
    "jwks_uri": f"{ISSUER}/keys",
}
browser = {}


def start(settings):
    User.reset_cache()
    TestUserSocialAuth.reset_cache()
    own = {
        "KEY": "client",
        "SECRET": "secret",
        "OIDC_ENDPOINT": ISSUER,
        "JWT_ALGORITHMS": ["ES256"],
        **settings,
    }
    strategy = browser["strategy"] = TestStrategy(TestStorage)
    strategy.set_settings({f"SOCIAL_AUTH_OIDC_{name}": value for name, value in own.items()})
    strategy.set_settings(
        {
            "SOCIAL_AUTH_AUTHENTICATION_BACKENDS": ["social_core.backends.open_id_connect.OpenIdConnectAuth"],
            "SOCIAL_AUTH_LOGIN_REDIRECT_URL": "/home",
            "SOCIAL_AUTH_LOGIN_ERROR_URL": "/error",
        }
    )


def backend_for(parameters):
    strategy = browser["strategy"] = browser["strategy"].new_request()
    backend = OpenIdConnectAuth(strategy, redirect_uri="/complete/")
    strategy.set_request_data(parameters, backend)
    return backend


def provider(claims):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": "client", "sub": "7", "iat": now, "exp": now + 600, **claims}
    id_token = jwt.encode(claims, KEY, "ES256", headers={"kid": "k"})
    mock = responses.RequestsMock(assert_all_requests_are_fired=False)
    mock.get(f"{ISSUER}/.well-known/openid-configuration", json=DISCOVERY)
    mock.get(f"{ISSUER}/keys", json={"keys": [PUBLIC_KEY]})
    mock.get(f"{ISSUER}/userinfo", json={"sub": "7", "preferred_username": "alice"})
    mock.post(
        f"{ISSUER}/token", json={"access_token": "access", "token_type": "bearer", "id_token": id_token}
    )
    return mock


def begin(parameters):
    """Gives the query of the authorization URL."""
    with provider({}):
        return dict(parse_qsl(urlsplit(do_auth(backend_for(parameters)).url).query))


def complete(query, claims):
    """Gives the names of those who were logged in."""
    logged_in = []
    with provider({"nonce": query["nonce"], **claims}):
        backend = backend_for({"state": query["state"], "code": "code"})
        do_complete(backend, lambda backend, user, social: logged_in.append(user.username))
    return logged_in


def refresh(claims):
    with provider(claims):
        return backend_for({}).refresh_token("refresh")["access_token"]
