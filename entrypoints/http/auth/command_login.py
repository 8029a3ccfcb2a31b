"""The two ways in which `oncegate login` gets a session: with a password, or from a browser.

Neither sets a cookie, so no other site can use them to sign a browser in.
"""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.errors import CodeRequired, InvalidCredentials, RateLimited, TlsRequired
from oncegate.domain.people.sso import PasswordsOff
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin.door import user_agent
from oncegate.entrypoints.http.auth.device_login import JSON_LOGIN
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.doors import NewSession
from oncegate.usecases.people import hand_overs, logins

routes = Routes()


class SessionBody(Body):
    username: str
    password: str = Field(repr=False)
    code: str = Field("", repr=False)
    """A current code or a recovery code, if the person has a second factor."""


@routes.post(
    "/api/v1/auth/session",
    JSON_LOGIN,
    body=SessionBody,
    answers={200: NewSession},
    refuses=(TlsRequired, InvalidCredentials, CodeRequired, PasswordsOff, RateLimited),
)
async def open_session(context: RequestContext, caller: None) -> Response:
    """Sign a person in with a password, for a program that has no browser."""
    if not context.runtime.policy.passwords:
        raise PasswordsOff
    verifier, body = context.runtime.verifier, await context.json(SessionBody)
    client = context.origin, None, user_agent(context)
    outcome = await logins.admin(verifier, body.username, Secret(body.password), *client)
    if isinstance(outcome, logins.Challenge):
        context.ids["user"] = outcome.username
        if not body.code:
            raise CodeRequired
        outcome = await logins.answer_challenge(
            verifier, outcome.ticket, Secret(body.code), *client
        )
    return _opened(context, outcome)


class HandOverBody(Body):
    code: str = Field(repr=False)
    """What the browser brought to the command."""
    verifier: str = Field(repr=False)
    """The secret whose SHA-256 the command gave as its `challenge`."""


@routes.post(
    "/api/v1/auth/hand-over",
    JSON_LOGIN,
    body=HandOverBody,
    answers={200: NewSession},
    refuses=(TlsRequired, InvalidCredentials, RateLimited),
)
async def redeem_hand_over(context: RequestContext, caller: None) -> Response:
    """Exchange the code of a sign-in that was confirmed in a browser for a session."""
    body = await context.json(HandOverBody)
    proof = Secret(body.code), Secret(body.verifier)
    client = context.origin, user_agent(context)
    return _opened(context, await hand_overs.redeem(context.runtime.verifier, *proof, *client))


def _opened(context: RequestContext, login: logins.Login) -> Response:
    context.ids["user"] = login.username
    return answer(NewSession.copy_of(login, session=login.secret.value))
