"""The admin door: a session cookie, and a CSRF token on every write."""

from functools import partial
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict

from oncegate.domain.access.authorization import Action, permit
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import CsrfFailed, SecondFactorRequired, Unauthenticated
from oncegate.domain.people import sessions
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.admin.refusals import READS as READS
from oncegate.entrypoints.http.admin.refusals import refuse_in_api, refuse_in_html
from oncegate.entrypoints.http.core.context import MAX_JSON, RequestContext
from oncegate.entrypoints.http.core.routes import Door
from oncegate.ports.limiter import Quota
from oncegate.usecases.people.sessions import admit, record_activity
from oncegate.usecases.runs import pauses

API = "/api/v1/admin"

_FORM, _PAUSES = "oncegate.form", "oncegate.pauses"


def api(action: Action, *, before_enrolment: bool = False) -> Door[AdminPrincipal]:
    """With *before_enrolment*, it also admits a person who has yet to set up a second factor."""
    admission = partial(_admit, action, before_enrolment, in_form=False)
    return Door("admin", admission, action.value.permission, refuse_in_api)


def page(action: Action, *, before_enrolment: bool = False) -> Door[AdminPrincipal]:
    admission = partial(_admit, action, before_enrolment, in_form=True)
    return Door("admin", admission, action.value.permission, refuse_in_html)


async def _admit(
    action: Action, before_enrolment: bool, context: RequestContext, *, in_form: bool
) -> AdminPrincipal:
    writes = context.request.method not in READS
    limited = not (writes and action.value.stops)
    caller = await admit_admin(
        context, limited=limited, before_enrolment=before_enrolment, for_page=in_form
    )
    if writes:
        sent = context.headers(b"x-csrf-token")
        if in_form:
            sent = (await form(context)).getlist("csrf_token")
        require_csrf(context, sent, cookies.session(context))
    permit(caller, action)  # Refuse before the request is read. The use case checks again.
    return caller


async def admit_admin(
    context: RequestContext,
    *,
    limited: bool = True,
    before_enrolment: bool = False,
    for_page: bool = False,
) -> AdminPrincipal:
    """Return the person who is signed in. A write needs `require_csrf` as well."""
    context.require_tls()
    runtime, session = context.runtime, cookies.session(context)
    if session is None or carries_bearer(context):
        raise Unauthenticated
    admission = await runtime.store.peek(admit, session, context.origin, runtime.policy)
    caller = admission.caller
    context.ids["user"], context.tenant = caller.username, caller.tenant
    if limited:  # The limit is per session, so that a stolen session cannot shut out its owner.
        key = f"session:{caller.session.hex()}"
        runtime.local_limiter.hit(Quota(key, runtime.settings.session_limit, 60))
    if admission.must_enrol and not before_enrolment:
        raise SecondFactorRequired
    if admission.should_record_activity and not context.headers(b"x-oncegate-poll"):
        runtime.store.write_later(record_activity, caller.session)
    if for_page and not admission.must_enrol:
        context.request.scope[_PAUSES] = await runtime.store.peek(pauses.visible, caller)
    return caller


def pauses_in_force(context: RequestContext) -> list[pauses.PauseSummary]:
    """Every page shows the pauses, so the door reads them with the session."""
    return list(context.request.scope.get(_PAUSES, ()))


def carries_bearer(context: RequestContext) -> bool:
    """Only the Bearer scheme counts, because a proxy may ask for a Basic login of its own."""
    return any(
        value.lstrip()[:6].lower() == "bearer" for value in context.headers(b"authorization")
    )


def require_csrf(context: RequestContext, sent: list[str], session: Secret | None) -> None:
    # A sibling site can plant the cookie that the login form is checked against, but cannot make
    # the browser lie about where the form was.
    foreign = set(context.headers(b"sec-fetch-site")) - {"same-origin", "none"}
    if foreign or len(sent) != 1:
        raise CsrfFailed
    sessions.check_csrf(sent[0], cookies.values(context, cookies.CSRF), session)


async def require_own_form(context: RequestContext, session: Secret | None) -> None:
    """For signing in and out, which must also work from a tab whose token has gone stale.

    No page can forge the header by which the browser says that the form was on this origin.
    """
    sent = (await form(context)).getlist("csrf_token")
    if not (sent and context.headers(b"sec-fetch-site") == ["same-origin"]):
        require_csrf(context, sent, session)


def csrf_token(context: RequestContext) -> str:
    """The token for the forms of a signed-in page. It is empty when there is no session."""
    session = cookies.session(context)
    return sessions.csrf_token(session) if session else ""


async def form(context: RequestContext) -> ImmutableMultiDict[str, str]:
    """Parse a posted form. The result is cached, because the door and the handler both need it."""
    scope = context.request.scope
    if _FORM not in scope:
        if body := await context.body(MAX_JSON):
            context.require_media_type("application/x-www-form-urlencoded")
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        scope[_FORM] = ImmutableMultiDict(fields)
    read: ImmutableMultiDict[str, str] = scope[_FORM]
    return read


def user_agent(context: RequestContext) -> str | None:
    return next(iter(context.headers(b"user-agent")), None)
