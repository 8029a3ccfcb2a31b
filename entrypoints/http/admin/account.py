"""One's own account: password, sessions and second factor. These routes deal in cookies."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Conflict, InvalidCredentials, RateLimited
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.admin.door import API, api, csrf_token, user_agent
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body, PageQuery
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views import Page
from oncegate.entrypoints.views.doors import Admin, Enrolment, RecoveryCodes, SecondFactor, Session
from oncegate.usecases.people import logins, second_factors, sessions

SESSIONS, FACTOR = API + "/me/sessions", API + "/me/second-factor"
OWN = api(Action.USE_OWN_ACCOUNT)
BEFORE_ENROLMENT = api(Action.USE_OWN_ACCOUNT, before_enrolment=True)

routes = Routes()


class PasswordBody(Body):
    current_password: str = Field(repr=False)
    new_password: str = Field(repr=False)


@routes.get(API + "/me", BEFORE_ENROLMENT, answers={200: Admin})
async def show_admin(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Say who is signed in, with their role, permissions and CSRF token."""
    return answer(
        Admin(
            username=caller.username,
            tenant=caller.tenant,
            role=caller.role,
            permissions=sorted(caller.permissions),
            csrf_token=csrf_token(context),
        )
    )


@routes.post(
    API + "/me/password",
    OWN,
    body=PasswordBody,
    answers={200: None},
    refuses=(InvalidCredentials, RateLimited),
)
async def change_password(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Change your own password. It ends all your sessions, this one too."""
    runtime, body = context.runtime, await context.json(PasswordBody)
    current, new = Secret(body.current_password), Secret(body.new_password)
    await logins.change_password(runtime.verifier, caller, current, new)
    return cookies.take_away(context, answer(None))


@routes.post(API + "/me/logout", BEFORE_ENROLMENT, answers={200: None})
async def log_out(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End this session."""
    await context.runtime.store.write_async(logins.logout, caller)
    return cookies.take_away(context, answer(None))


@routes.get(SESSIONS, OWN, query=PageQuery, answers={200: Page[Session]})
async def list_sessions(context: RequestContext, caller: AdminPrincipal) -> Response:
    """List your own sessions, newest first."""
    runtime, paging = context.runtime, context.query(PageQuery).paging
    found = await runtime.store.read_async(sessions.page, caller, runtime.policy, paging)
    return answer(Page[Session].of(found.map(lambda each: Session.of(each, caller.session))))


@routes.post(SESSIONS + "/end-others", OWN, answers={200: None})
async def end_other_sessions(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End all of your sessions but this one."""
    await context.runtime.store.write_async(sessions.end_others, caller)
    return answer(None)


@routes.post(SESSIONS + "/{id}/end", OWN, answers={200: None})
async def end_session(context: RequestContext, caller: AdminPrincipal) -> Response:
    """End one of your own sessions."""
    await context.runtime.store.write_async(sessions.end, caller, context.path("id"))
    return answer(None)


class ProofBody(Body):
    password: str = Field(repr=False)
    code: str = Field("", repr=False)
    """A current code or a recovery code, if you have a second factor."""


class ConfirmationBody(Body):
    ticket: str = Field(repr=False)
    code: str = Field(repr=False)
    """A code of the app that was given the new secret."""


@routes.get(FACTOR, BEFORE_ENROLMENT, answers={200: SecondFactor})
async def show_second_factor(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Say whether you have a second factor, and whether you need one."""
    status = await context.runtime.store.peek(second_factors.status, caller)
    return answer(
        SecondFactor(
            enrolled_at=status.factor.enrolled_at if status.factor else None,
            recovery_codes_left=len(status.factor.recovery_digests) if status.factor else 0,
            required=status.available and context.runtime.policy.require_second_factor,
        )
    )


@routes.post(
    FACTOR,
    BEFORE_ENROLMENT,
    body=ProofBody,
    answers={200: Enrolment},
    refuses=(InvalidCredentials,),
)
async def begin_enrolment(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Get a new secret for an authenticator app. Nothing changes until it is confirmed."""
    body = await context.json(ProofBody)
    proof = Secret(body.password), Secret(body.code)
    begun = await second_factors.begin(context.runtime.verifier, caller, *proof)
    return answer(
        Enrolment(secret=begun.secret.value, uri=begun.uri.value, ticket=begun.ticket.value)
    )


@routes.post(
    FACTOR + "/confirm",
    BEFORE_ENROLMENT,
    body=ConfirmationBody,
    answers={200: RecoveryCodes},
    refuses=(InvalidCredentials, Conflict),
)
async def confirm_enrolment(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Put the new secret in force. All your sessions end, and this one gets new cookies."""
    body, verifier = await context.json(ConfirmationBody), context.runtime.verifier
    store, totp, code = verifier.store, verifier.totp, Secret(body.code)
    begun = await store.read_async(
        second_factors.resume, caller, verifier.keyring, totp, Secret(body.ticket)
    )
    enrolled = await store.write_async(
        second_factors.confirm, caller, totp, begun, code, user_agent(context)
    )
    shown = RecoveryCodes(recovery_codes=[each.value for each in enrolled.recovery_codes])
    return cookies.give_session(context, answer(shown), enrolled.login.secret)


@routes.post(
    FACTOR + "/remove",
    BEFORE_ENROLMENT,
    body=ProofBody,
    answers={200: None},
    refuses=(InvalidCredentials, Conflict),
)
async def remove_second_factor(context: RequestContext, caller: AdminPrincipal) -> Response:
    """Remove your second factor. All your sessions end, and this one gets new cookies."""
    runtime, body = context.runtime, await context.json(ProofBody)
    proof = Secret(body.password), Secret(body.code)
    login = await second_factors.remove(
        runtime.verifier, caller, runtime.policy, *proof, user_agent(context)
    )
    return cookies.give_session(context, answer(None), login.secret)
