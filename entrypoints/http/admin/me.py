"""The person who is signed in."""

from pydantic import Field
from starlette.responses import Response

from oncegate.domain.access.authorization import Action
from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import InvalidCredentials, RateLimited
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.admin.door import API, api, csrf_token
from oncegate.entrypoints.http.core.answers import answer
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Body
from oncegate.entrypoints.http.core.routes import Routes
from oncegate.entrypoints.views.doors import Admin
from oncegate.usecases.people import logins

routes = Routes()


class PasswordBody(Body):
    current_password: str = Field(repr=False)
    new_password: str = Field(repr=False)


@routes.get(API + "/me", api(Action.USE_OWN_ACCOUNT, before_enrolment=True), answers={200: Admin})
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
    api(Action.USE_OWN_ACCOUNT),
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
