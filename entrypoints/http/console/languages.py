"""The viewer's language, and refusals and reasons translated into it."""

import gettext
import io
import re
from functools import cache
from pathlib import Path

from starlette.responses import Response

from oncegate.domain import errors
from oncegate.domain.messages import Message
from oncegate.domain.people.users import shown_name
from oncegate.entrypoints.http.admin import cookies
from oncegate.entrypoints.http.core.answers import detail_of
from oncegate.entrypoints.http.core.context import RequestContext

ENGLISH, CHINESE = "en", "zh_CN"
COOKIE = "oncegate_language"

_YEAR = 365 * 24 * 3600
_BY_TAG = {"en": ENGLISH, "zh": CHINESE}
_RANGE = re.compile(r"\s*(en|zh)(?:-[\w-]+)?\s*(?:;\s*q=([01](?:\.[0-9]*)?)\s*)?")
_MOST_READ = 1000
"""Characters of Accept-Language, which any stranger may send to the login page."""


def wanted(context: RequestContext) -> str:
    """The language in the query, or else in the cookie, or else the browser's preference."""
    # Not `request.cookies`: on older Pythons, unquoting one long cookie takes many seconds.
    for chosen in context.request.query_params.get("lang"), *cookies.values(context, COOKIE):
        if chosen in (ENGLISH, CHINESE):
            return chosen
    ranges = ",".join(context.headers(b"accept-language"))[:_MOST_READ].lower().split(",")
    offers = [(float(each[2] or 1), each[1]) for each in map(_RANGE.fullmatch, ranges) if each]
    quality, tag = max(offers, key=lambda offer: offer[0], default=(0, ""))
    return _BY_TAG[tag] if quality else ENGLISH


def remember(context: RequestContext, response: Response) -> None:
    if (chosen := context.request.query_params.get("lang")) in (ENGLISH, CHINESE):
        path = context.root or "/"
        response.set_cookie(COOKIE, chosen, _YEAR, path=path, secure=context.secure, httponly=True)


@cache
def translations(language: str, catalogue: str = "pages") -> gettext.NullTranslations:
    """The .po file is compiled in memory, so there is no binary to keep in step with it."""
    if language == ENGLISH:
        return gettext.NullTranslations()
    from babel.messages import Catalog, mofile, pofile

    merged, compiled = Catalog(language), io.BytesIO()
    for file in (Path(__file__).parent / "locales").glob(f"{catalogue}*.{language}.po"):
        with file.open("rb") as source:
            for entry in pofile.read_po(source):
                merged[entry.id] = entry
    mofile.write_mo(compiled, merged)
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)


def N_(message: str) -> str:
    """Marks a message for the catalogue."""
    return message


_KINDS = {
    errors.Invalid: N_("The request is not valid: %(cause)s"),
    errors.Unauthenticated: N_("You are not signed in: %(cause)s"),
    errors.Forbidden: N_("That is not allowed: %(cause)s"),
    errors.NotFound: N_("That was not found: %(cause)s"),
    errors.OncegateError: N_("That could not be done: %(cause)s"),
}


def translated(sentence: str, language: str) -> str:
    """A sentence with no code, or with one that the catalogue lacks, stays in English.

    The argument `who` is an actor, who is named as everywhere else in the console.
    """
    if not isinstance(sentence, Message):
        return sentence
    template = translations(language, "messages").gettext(sentence.code)
    parts = {name: translated(part, language) for name, part in sentence.arguments.items()}
    if actor := parts.get("who"):
        parts["who"] = shown_name(actor)
    if template == sentence.code:
        return sentence.replace(actor, parts["who"], 1) if actor else sentence
    try:
        return template % parts
    except (KeyError, TypeError):  # A worker of another release may send other arguments.
        return sentence


def refusal(error: errors.OncegateError, language: str) -> str:
    """If the cause has no translation, its kind is translated and the cause is kept in English."""
    cause = detail_of(error)
    if (sentence := translated(cause, language)) != cause or language == ENGLISH:
        return sentence
    kind = next(message for kind, message in _KINDS.items() if isinstance(error, kind))
    return translations(language).gettext(kind) % {"cause": cause}
