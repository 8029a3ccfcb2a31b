"""Refusals and reasons in the viewer's language, looked up by their codes."""

from oncegate.domain import errors
from oncegate.domain.messages import Message
from oncegate.entrypoints.http.console.languages import ENGLISH, translations
from oncegate.entrypoints.http.core.answers import detail_of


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
    """A sentence with no code, or with one that the catalogue lacks, stays as it is."""
    if not isinstance(sentence, Message):
        return sentence
    template = translations(language, "messages").gettext(sentence.code)
    if template == sentence.code:
        return sentence
    return template % {
        name: translated(part, language) for name, part in sentence.arguments.items()
    }


def refusal(error: errors.OncegateError, language: str) -> str:
    """If the cause has no translation, its kind is translated and the cause is kept in English."""
    cause = detail_of(error)
    if (sentence := translated(cause, language)) != cause or language == ENGLISH:
        return sentence
    kind = next(message for kind, message in _KINDS.items() if isinstance(error, kind))
    return translations(language).gettext(kind) % {"cause": cause}
