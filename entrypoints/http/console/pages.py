"""Turning a template into a response, and the page for a refusal."""

from starlette.responses import HTMLResponse, Response

from oncegate.domain.errors import OncegateError
from oncegate.entrypoints.http.console import languages, sentences
from oncegate.entrypoints.http.console.links import Links
from oncegate.entrypoints.http.console.templating import environment
from oncegate.entrypoints.http.core.answers import headers_of, status_of
from oncegate.entrypoints.http.core.context import RequestContext

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}


def error_page(context: RequestContext, error: OncegateError) -> Response:
    return render(context, "error.html", error)


def render(
    context: RequestContext, template: str, error: OncegateError | None = None, /, **values: object
) -> Response:
    """With an *error*, the page says what was refused, and has that refusal's status."""
    language, status = languages.wanted(context), status_of(error) if error else 200
    html = (
        environment(language)
        .get_template(template)
        .render(
            values,
            links=Links(context),
            now=context.runtime.now(),
            http_status=status,
            refusal=sentences.refusal(error, language) if error else None,
            in_words=lambda schedule: context.runtime.calendar.describe(schedule, language),
        )
    )
    response = HTMLResponse(html, status, HEADERS | (headers_of(error) if error else {}))
    languages.remember(context, response)
    return response
