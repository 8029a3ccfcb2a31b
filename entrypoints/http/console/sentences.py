"""The core's sentences in the viewer's language.

The core speaks English. The sentences that an operator meets are listed here, with a blank for
each part that varies, and so can be recognised and looked up in the catalogue.
"""

import re
from functools import cache

from oncegate.domain import errors
from oncegate.entrypoints.http.console.languages import ENGLISH, translations
from oncegate.entrypoints.http.core.answers import detail_of


def N_(message: str) -> str:
    """Marks a message for the catalogue."""
    return message


KNOWN = (
    # Signing in, and any page
    N_("The credentials are not valid."),
    N_("The CSRF token is missing or stale; reload the page and try again."),
    N_("Credentials travel over plain HTTP only on loopback; use HTTPS."),
    N_("Too many requests; try again in %(seconds)s s."),
    N_("You lack the permission %(permission)s."),
    N_("The service is unavailable; try again with the same idempotency key."),
    N_("Something went wrong."),
    N_("There is no such page."),
    N_("The body is larger than %(size)s KiB."),
    # Jobs and executions
    N_("There is no job %(name)s; did you mean %(nearest)s?"),
    N_("There is no job %(name)s."),
    N_("There is no such execution."),
    N_("The job is disabled."),
    N_("The parameter %(name)s is required."),
    N_("The parameter %(name)s must be of type %(type)s."),
    N_("The parameter %(name)s must be among the job's choices."),
    N_("The parameter %(name)s must match the job's pattern."),
    N_("This idempotency key was already used with other parameters."),
    N_("The execution has already ended as %(status)s."),
    # Tokens
    N_("A token's name must be 1 to %(most)s printable characters."),
    N_("A token needs at least one scope."),
    N_("A token with a job or execution scope needs at least one job or group."),
    N_("A rate limit must be a whole number."),
    N_("A rate limit must be at least 1 request a minute."),
    N_("%(text)s is not an address or a network such as 192.0.2.0/24, whose host bits are zero."),
    N_("%(text)s is not a duration; write it like 30s, 10m, 8h or 90d."),
    N_("%(text)s is not a duration; did you mean %(nearest)s?"),
    N_("A duration must be from 1s to %(longest)s."),
    N_("That token has already been made, and cannot be shown again."),
    N_("The token has already been rotated, into %(successor)s."),
    N_("The token is revoked."),
    N_("The token is expired."),
    # Passwords
    N_("The current password is wrong."),
    N_("The new password and its repetition differ."),
    N_("A password must be %(least)s to %(most)s bytes long in UTF-8."),
    N_("That password is among the common ones; choose another."),
    # Why an execution ended
    N_("The command exited with code %(code)s."),
    N_("It ran past its timeout of %(timeout)s."),
    N_("Cancelled while it waited."),
    N_("Cancelled while it ran."),
    N_("An earlier execution had not ended."),
    N_("Missed while no scheduler was running."),
    N_("Its lease ran out with no heartbeat."),
    N_("Its worker shut down before it ended."),
    N_("Its device was revoked."),
    N_("The device sent no result within the timeout."),
)

_KINDS = {
    errors.Invalid: N_("The request is not valid: %(cause)s"),
    errors.Unauthenticated: N_("You are not signed in: %(cause)s"),
    errors.Forbidden: N_("That is not allowed: %(cause)s"),
    errors.NotFound: N_("That was not found: %(cause)s"),
    errors.OncegateError: N_("That could not be done: %(cause)s"),
}


def translated(sentence: str, language: str) -> str:
    """A sentence that is not known stays as it is."""
    for message, pattern in _patterns():
        if found := pattern.fullmatch(sentence):
            return translations(language).gettext(message) % found.groupdict()
    return sentence


def refusal(error: errors.OncegateError, language: str) -> str:
    """Of a refusal that is not known, the kind is translated and the cause is kept in English."""
    cause = detail_of(error)
    if (sentence := translated(cause, language)) != cause or language == ENGLISH:
        return sentence
    kind = next(message for kind, message in _KINDS.items() if isinstance(error, kind))
    return translations(language).gettext(kind) % {"cause": cause}


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    blank = re.compile(r"%\\\((\w+)\\\)s")
    return [(each, re.compile(blank.sub(r"(?P<\1>.+?)", re.escape(each)))) for each in KNOWN]
