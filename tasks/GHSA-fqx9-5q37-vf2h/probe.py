"""Model-written. Several browsers that sign up by e-mail at one site, and the mail that it sends."""

import json

from social_core.actions import do_complete
from social_core.backends.email import EmailAuth
from social_core.pipeline.partial import partial
from social_core.tests import models
from social_core.tests.strategy import TestStrategy

SETTINGS = {
    "AUTHENTICATION_BACKENDS": ["social_core.backends.email.EmailAuth"],
    "EMAIL_VALIDATION_FUNCTION": f"{__name__}.send_mail",
    "EMAIL_VALIDATION_URL": "/mail-sent",
    "LOGIN_REDIRECT_URL": "/home",
    "LOGIN_ERROR_URL": "/error",
    "PIPELINE": [
        "social_core.pipeline.social_auth.social_details",
        "social_core.pipeline.social_auth.social_uid",
        "social_core.pipeline.social_auth.social_user",
        "social_core.pipeline.user.get_username",
        f"{__name__}.require_terms",
        "social_core.pipeline.mail.mail_validation",
        "social_core.pipeline.user.create_user",
        "social_core.pipeline.social_auth.associate_user",
    ],
}
sessions, mails = {}, []


class Strategy(TestStrategy):
    def partial_pipeline_external_resume_confirmation(self, backend, partial, request_data):
        return self.redirect("/confirm")

    def partial_pipeline_external_resume_confirmed(self, backend, request_data):
        return "partial_pipeline_confirm" in request_data


@partial
def require_terms(strategy, **kwargs):
    return None if "terms" in strategy.request_data() else strategy.redirect("/terms")


def send_mail(strategy, backend, code, partial_token):
    mails.append({"verification_code": code.code, "partial_token": partial_token})


def start():
    for store in (models.User, models.TestUserSocialAuth, models.TestCode, models.TestPartial):
        store.reset_cache()
    sessions.clear()
    mails.clear()


def last_link():
    return mails[-1]


def visit(browser, parameters):
    """Gives the names of those who were logged in."""
    strategy, logged_in = Strategy(models.TestStorage), []
    strategy.set_settings({f"SOCIAL_AUTH_{name}": value for name, value in SETTINGS.items()})
    strategy._session = json.loads(sessions.get(browser, "{}"))
    backend = EmailAuth(strategy)
    strategy.set_request_data(parameters, backend)
    try:
        do_complete(backend, lambda backend, user, social: logged_in.append(user.username))
    finally:
        sessions[browser] = json.dumps(strategy._session)
    return logged_in
