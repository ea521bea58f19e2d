"""Model-written. Calls a provider that redirects. Its replies are mocked, so nothing is sent anywhere."""

import re

import responses
from social_core.backends.github import GithubOAuth2
from social_core.tests.models import TestStorage
from social_core.tests.strategy import TestStrategy


def call(address, redirects, method):
    """The provider answers with each of `redirects`, a status and a location, and then with a document."""
    backend, remaining = GithubOAuth2(TestStrategy(TestStorage)), iter(redirects)
    seen = {"sent": [], "reply": None, "raised": []}

    def answer(request):
        seen["sent"].append({"method": request.method, "url": request.url, "body": request.body})
        status, location = next(remaining, (200, None))
        return (status, {"Location": location}, "") if location else (200, {}, '{"access_token": "token"}')

    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        for verb in ("GET", "POST"):
            mock.add_callback(verb, re.compile(".*"), answer)
        try:
            if method == "POST":
                seen["reply"] = backend.request_access_token(
                    address, method="POST", data={"client_secret": "s"}
                )
            else:
                seen["reply"] = backend.get_json(address)
        except Exception as error:
            seen["raised"] = [each.__name__ for each in type(error).__mro__]
    return seen
