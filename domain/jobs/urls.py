"""Putting parameters into the path and the query of an HTTP job's URL."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, unquote

from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.params import Value, to_text
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret

_PARTS = re.compile(r"([^/]*//[^/?#]*)([^?#]*)([^#]*)(.*)")
"""The scheme with the host, the path, the query and the fragment, as in RFC 3986, appendix B."""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SEPARATOR = re.compile(r"[/\\]")


def params_in(url: Secret, declared: Collection[str]) -> set[str]:
    """Return the names of the *declared* parameters that the URL's path or query takes."""
    _, path, query, _ = _split(url)
    return {name for name in _PLACEHOLDER.findall(path + query) if name in declared}


def filled(url: Secret, declared: Collection[str], values: Mapping[str, Value]) -> Secret:
    """Replace each `{name}` of a *declared* parameter with its percent-encoded value.

    A parameter without a value is empty. Raises `InvalidParams` if a value would make the request
    go to another path than the job's author meant.
    """

    def encoded(match: re.Match[str]) -> str:
        name = match[1]
        return quote(to_text(values.get(name, "")), safe="") if name in declared else match[0]

    def segment(template: str) -> str:
        text = _PLACEHOLDER.sub(encoded, template)
        names = [name for name in _PLACEHOLDER.findall(template) if name in declared]
        # Some servers decode "%2F" before they resolve dots, so look inside the segment too.
        if names and (not text or {".", ".."} & set(_SEPARATOR.split(unquote(text)))):
            raise InvalidParams(
                message(
                    "param_path_segment",
                    "The parameter %(name)s is part of a URL's path, "
                    "so it must not be empty, '.' or '..'.",
                    name=repr(names[0]),
                )
            )
        return text

    host, path, query, fragment = _split(url)
    path = "/".join(map(segment, path.split("/")))
    return Secret(host + path + _PLACEHOLDER.sub(encoded, query) + fragment)


def _split(url: Secret) -> tuple[str, ...]:
    parts = _PARTS.fullmatch(url.value)
    assert parts is not None  # noqa: S101 (`Http` has checked the URL)
    return parts.groups()
