"""The page on which a person confirms the sign-in that `oncegate login` asks for."""

from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import Invalid
from oncegate.domain.people.hand_overs import PAGE, HandOver
from oncegate.entrypoints.http.admin.door import form, page
from oncegate.entrypoints.http.console.frame import show
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.usecases.people import hand_overs

OWN = page(Action.USE_OWN_ACCOUNT)

routes = Routes()


@routes.get(PAGE, OWN)
async def ask_to_confirm(context: RequestContext, caller: AdminPrincipal) -> Response:
    """The command sends the browser back here with its outcome, and without a request."""
    if "challenge" not in context.request.query_params:
        return show(context, caller, "command_line.html", asked=None)
    return _form(context, caller, _asked(context))


@routes.post(PAGE, OWN)
async def confirm(context: RequestContext, caller: AdminPrincipal) -> Response:
    runtime, asked = context.runtime, _asked(context)
    typed = (await form(context)).get("confirmation", "")
    try:
        code = await runtime.store.peek(hand_overs.confirm, caller, runtime.keyring, asked, typed)
    except Invalid as error:
        return _form(context, caller, asked, error)
    query = urlencode({"challenge": asked.challenge, "code": code.value})
    return RedirectResponse(f"{asked.listener}/?{query}", 303)


def _asked(context: RequestContext) -> HandOver:
    query = context.request.query_params
    return HandOver.read(query.get("challenge", ""), query.get("port", ""))


def _form(
    context: RequestContext, caller: AdminPrincipal, asked: HandOver, error: Invalid | None = None
) -> Response:
    response = show(context, caller, "command_line.html", error, asked=asked)
    # Browsers apply `form-action` to the redirect that follows a form, too.
    policy, own = response.headers["Content-Security-Policy"], "form-action 'self'"
    response.headers["Content-Security-Policy"] = policy.replace(own, f"{own} {asked.listener}")
    return response
