"""Turning a template into a response, and the two pages that the admin door itself shows."""

from functools import cache
from typing import TYPE_CHECKING

from starlette.responses import HTMLResponse, Response

from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.http.answers import detail_of, headers_of, status_of
from oncegate.entrypoints.http.call import Call

if TYPE_CHECKING:
    from jinja2 import Environment

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def login_page(
    call: Call, *, csrf_token: str, next: str, error: OncegateError | None = None
) -> Response:
    return render(call, "login.html", error, csrf_token=csrf_token, next=next)


def error_page(call: Call, error: OncegateError) -> Response:
    return render(call, "error.html", error)


def render(call: Call, template: str, error: OncegateError | None, **values: object) -> Response:
    page = _environment().get_template(template)
    html = page.render(root=call.root, refusal=error and detail_of(error), **values)
    headers = {"Content-Security-Policy": POLICY} | (headers_of(error) if error else {})
    return HTMLResponse(html, status_of(error) if error else 200, headers)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("oncegate.entrypoints.http.console")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
