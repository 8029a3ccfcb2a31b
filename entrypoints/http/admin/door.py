"""The admin door: a session cookie, and a CSRF token on every write."""

from functools import partial
from urllib.parse import parse_qsl, quote, urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.responses import RedirectResponse, Response

from oncegate.domain import sessions
from oncegate.domain.authorization import Action, permit
from oncegate.domain.errors import CsrfFailed, OncegateError, Unauthenticated
from oncegate.domain.principals import AdminPrincipal
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.console.pages import error_page
from oncegate.entrypoints.http.core.context import MAX_JSON, RequestContext, below_mount
from oncegate.entrypoints.http.core.routes import Door
from oncegate.usecases import authentication

API = "/api/v1/admin"
READS = ("GET", "HEAD", "OPTIONS")

_FORM = "oncegate.form"


def api(action: Action) -> Door[AdminPrincipal]:
    return Door("admin", partial(_admit, action, in_form=False), action.value.permission)


def page(action: Action) -> Door[AdminPrincipal]:
    return Door(
        "admin", partial(_admit, action, in_form=True), action.value.permission, _refuse_in_html
    )


async def _admit(action: Action, context: RequestContext, *, in_form: bool) -> AdminPrincipal:
    caller = await admit_admin(context)
    if context.request.method not in READS:
        sent = context.headers(b"x-csrf-token")
        if in_form:
            sent = (await form(context)).getlist("csrf_token")
        require_csrf(context, sent, cookies.session(context))
    permit(caller, action)  # Before the request is read. The use case asks again.
    return caller


async def admit_admin(context: RequestContext) -> AdminPrincipal:
    """Who is signed in. A write needs `require_csrf` as well."""
    context.require_tls()
    session = cookies.session(context)
    if session is None or carries_bearer(context):
        raise Unauthenticated
    caller = await context.runtime.store.peek(authentication.admit_admin, session, context.origin)
    context.ids["user"], context.tenant = caller.username, caller.tenant
    return caller


def carries_bearer(context: RequestContext) -> bool:
    """Other schemes pass: a proxy in front may ask for a Basic login of its own."""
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


def csrf_token(context: RequestContext) -> str:
    """For the forms of a signed-in page. It is empty when there is no session."""
    session = cookies.session(context)
    return sessions.csrf_token(session) if session else ""


async def form(context: RequestContext) -> ImmutableMultiDict[str, str]:
    """The fields of a posted form. The door and the handler both ask, so it is read only once."""
    scope = context.request.scope
    if _FORM not in scope:
        if body := await context.body(MAX_JSON):
            context.require_media_type("application/x-www-form-urlencoded")
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        scope[_FORM] = ImmutableMultiDict(fields)
    read: ImmutableMultiDict[str, str] = scope[_FORM]
    return read


def _refuse_in_html(context: RequestContext, error: OncegateError) -> Response:
    if not isinstance(error, Unauthenticated) or carries_bearer(context):
        return error_page(context, error)
    return RedirectResponse(f"{context.root}/login?{urlencode({'next': _here(context)})}", 303)


def _here(context: RequestContext) -> str:
    """Where to come back to after signing in. A form's target is no page."""
    scope = context.request.scope
    if context.request.method not in READS:
        return sessions.HOME
    path = quote(below_mount(scope))
    query = scope["query_string"].decode("latin-1")
    return sessions.safe_next(f"{path}?{query}" if query else path)
