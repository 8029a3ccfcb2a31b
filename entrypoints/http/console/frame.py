"""What the pages of a signed-in admin share."""

import secrets

from pydantic import ConfigDict, Field
from starlette.datastructures import ImmutableMultiDict
from starlette.responses import RedirectResponse, Response

from oncegate.domain.authorization import Action, may
from oncegate.domain.errors import Conflict, Invalid, NotFound, OncegateError
from oncegate.domain.paging import Paging
from oncegate.domain.principals import AdminPrincipal
from oncegate.entrypoints.http.admin.door import csrf_token
from oncegate.entrypoints.http.console.links import Links
from oncegate.entrypoints.http.console.pages import render
from oncegate.entrypoints.http.core.context import RequestContext
from oncegate.entrypoints.http.core.inputs import Query

# With these, no page costs more because the lists behind it have grown.
PAGE_SIZE, LAST_PAGE, COUNTED, OFFERED = 25, 1000, 1000, 100

MISTAKES = (Invalid, Conflict, NotFound)
"""The refusals that are shown beside the form, which keeps what was typed."""

Fields = ImmutableMultiDict[str, str]
BLANK = Fields()


class ListQuery(Query):
    model_config = ConfigDict(str_strip_whitespace=True)

    page: int = Field(1, ge=1, le=LAST_PAGE)

    @property
    def paging(self) -> Paging:
        # One more than is shown, to tell "1,000" from "1,000+".
        return Paging(self.page, PAGE_SIZE, COUNTED + 1)


def show(
    context: RequestContext,
    caller: AdminPrincipal,
    template: str,
    error: OncegateError | None = None,
    /,
    **values: object,
) -> Response:
    return render(
        context,
        template,
        error,
        admin=caller,  # to Jinja, "caller" means something else
        may=lambda action: may(caller, Action[action]),
        csrf_token=csrf_token(context),
        done=context.request.query_params.get("done"),
        counted=COUNTED,
        last_page=LAST_PAGE,
        **values,
    )


def go_to(context: RequestContext, *segments: str, **query: object) -> Response:
    return RedirectResponse(Links(context).page(*segments, **query), 303)


def form_key() -> str:
    """An idempotency key for one showing of a form: however often that is sent, it acts once."""
    return secrets.token_urlsafe(24)
