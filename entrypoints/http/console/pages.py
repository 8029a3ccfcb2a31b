"""Turning a template into a response, and the two pages that the admin door itself shows."""

from starlette.responses import HTMLResponse, Response

from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.http.answers import headers_of, status_of
from oncegate.entrypoints.http.call import Call
from oncegate.entrypoints.http.console import languages, sentences
from oncegate.entrypoints.http.console.links import Links
from oncegate.entrypoints.http.console.templating import environment

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}


def login_page(
    call: Call, *, csrf_token: str, next: str, error: OncegateError | None = None
) -> Response:
    return render(call, "login.html", error, csrf_token=csrf_token, next=next)


def error_page(call: Call, error: OncegateError) -> Response:
    return render(call, "error.html", error)


def render(
    call: Call, template: str, error: OncegateError | None = None, /, **values: object
) -> Response:
    """With an *error*, the page says what was refused, and has that refusal's status."""
    language, status = languages.wanted(call), status_of(error) if error else 200
    html = (
        environment(language)
        .get_template(template)
        .render(
            values,
            links=Links(call),
            now=call.core.now(),
            http_status=status,
            refusal=sentences.refusal(error, language) if error else None,
            in_words=lambda schedule: call.core.calendar.describe(schedule, language),
        )
    )
    response = HTMLResponse(html, status, HEADERS | (headers_of(error) if error else {}))
    languages.remember(call, response)
    return response
