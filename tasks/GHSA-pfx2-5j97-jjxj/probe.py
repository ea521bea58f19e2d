"""Model-written. Runs the pipeline's steps for details over a plain user object, and gives its fields."""

from social_core.backends.bitbucket_datacenter import BitbucketDataCenterOAuth2
from social_core.backends.github import GithubOAuth2
from social_core.pipeline.social_auth import social_details
from social_core.pipeline.user import user_details
from social_core.tests.models import TestStorage, TestUserSocialAuth
from social_core.tests.strategy import TestStrategy


class Account:
    def __init__(self, fields):
        vars(self).update(fields)


def update(backend_class, fields, settings, details_of):
    saved = dict(fields)

    class Users(TestUserSocialAuth):
        @classmethod
        def changed(cls, user):
            saved.clear()
            saved.update(vars(user))

    class Storage(TestStorage):
        user = Users

    strategy = TestStrategy(Storage)
    strategy.set_settings({f"SOCIAL_AUTH_{name}": value for name, value in settings.items()})
    backend, user = backend_class(strategy), Account(fields)
    details = details_of(backend)
    user_details(strategy=strategy, details=details, backend=backend, user=user)
    return {"held": vars(user), "saved": saved}, backend, details


def with_details(fields, settings, details):
    return update(GithubOAuth2, fields, settings, lambda backend: details)[0]


def with_bitbucket_profile(fields, settings, profile):
    user, backend, details = update(
        BitbucketDataCenterOAuth2,
        fields,
        settings,
        lambda backend: social_details(backend=backend, details={}, response=profile)["details"],
    )
    return {**user, "extra_data": backend.extra_data(None, str(profile["id"]), profile, details, {})}
