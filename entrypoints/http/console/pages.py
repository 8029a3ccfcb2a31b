"""Turning a template into a response, and the page for a refusal."""

import json
import shlex
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, cast

from starlette.responses import HTMLResponse, Response

from oncegate.domain import durations, instants
from oncegate.domain.access import devices
from oncegate.domain.errors import OncegateError
from oncegate.domain.jobs import params
from oncegate.domain.people import users
from oncegate.domain.queue import waits
from oncegate.domain.runs import terminal
from oncegate.entrypoints.http.console import graph, languages, user_agents
from oncegate.entrypoints.http.console.links import Links
from oncegate.entrypoints.http.core.answers import headers_of, status_of
from oncegate.entrypoints.http.core.context import RequestContext

if TYPE_CHECKING:
    from jinja2 import Environment

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
}


@cache
def environment(language: str) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.i18n"],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    catalogue = languages.translations(language)
    made.install_gettext_translations(catalogue, newstyle=True)  # type: ignore[attr-defined]
    made.globals["language"] = language
    made.filters |= {
        "as_json": partial(json.dumps, ensure_ascii=False),
        "as_shown": terminal.as_shown,
        "as_typed": params.to_text,
        "browser": user_agents.describe,
        "device_id": devices.id_in,
        "indented": lambda text: json.dumps(json.loads(text), ensure_ascii=False, indent=2),
        "instant": _instant,
        "layers": graph.layers,
        "person": users.shown_name,
        "sentence": partial(languages.translated, language=language),
        "shell": shlex.quote,
        "spelt": durations.format_duration,
        "stamp": instants.stamp,
        "why_waiting": waits.explain,
    }
    made.tests["from_sso"] = users.is_from_sso
    return made


def _instant(value: object) -> datetime | None:
    """The time, if *value* is one with its zone, as the facts of an audit event hold them."""
    with suppress(TypeError, ValueError):
        if (time := datetime.fromisoformat(cast(str, value))).tzinfo:
            return time
    return None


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
            refusal=languages.refusal(error, language) if error else None,
            in_words=lambda schedule: context.runtime.calendar.describe(schedule, language),
        )
    )
    response = HTMLResponse(html, status, HEADERS | (headers_of(error) if error else {}))
    languages.remember(context, response)
    return response
