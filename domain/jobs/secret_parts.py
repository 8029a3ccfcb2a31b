"""Which values are secrets, and which parts of a secret are secrets by themselves."""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

LONG = 8
"""Shorter values are masked only if declared secret, because most are flags or ordinary words."""

_SECRET_NAME = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN(?!IZ)|CREDENTIAL|APIKEY|AUTHORIZATION"
    r"|(^|_)(KEY|PASS|AUTH|DSN|COOKIE|PEPPERS?|(DATABASE|DB|WEBHOOK)_URL)($|_)|_PWD$"
)
_PATH_SUFFIXES = "_FILE", "_DIR", "_SOCK"
_SCHEME = re.compile(r"(?:bearer|basic|token) +(\S+)", re.IGNORECASE)
# People leave "@" and "/" unescaped in a password, so both the first and the last "@" may end it.
_URL_PASSWORDS = (
    re.compile(r"://[^\s:/@]{0,256}:(?![0-9]+/)([^\s@]{1,512})@"),
    re.compile(r"://[^\s:/@]{0,256}:(?![0-9]+/)(\S{1,512})@"),
)
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]++)=(?=["']?([^\s&;"']{1,512}))""")


def is_secret_name(name: str) -> bool:
    """Whether the name of a variable, a header or a parameter suggests a secret."""
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not name.endswith(_PATH_SUFFIXES)


def suspected(name: str, value: str) -> Iterator[str]:
    """Return the likely secrets in a value that is not declared secret."""
    found = [value] if is_secret_name(name) else embedded(value)
    return (each for each in found if len(each) >= LONG)


def may_be_suspected(name: str, value: str) -> bool:
    """Whether `suspected` could find anything. This is quick even for a long value."""
    return len(value) >= LONG and (is_secret_name(name) or "=" in value or "://" in value)


def embedded(text: str) -> Iterator[str]:
    """The password of each URL, and values like `password=...` in a query or connection string."""
    found = [password for pattern in _URL_PASSWORDS for password in pattern.findall(text)]
    # In `key=key=key=...` each value holds all the later ones, so their total size is limited.
    room = 4 * len(text)
    for assignment in _ASSIGNMENT.finditer(text):
        if room > 0 and is_secret_name(assignment[1]):
            found.append(assignment[2])
            room -= len(assignment[2])
    for value in found:
        yield value
        yield unquote(value)


def parts(secret: str) -> Iterator[str]:
    """Yield the secret, and the parts that may be printed alone, such as a URL's password."""
    for value in (secret, *_json_strings(secret)):
        yield value
        yield from embedded(value)
        if credential := _SCHEME.fullmatch(value):
            yield credential[1]


def _json_strings(text: str) -> Iterator[str]:
    """The long strings in a JSON text, and the short ones whose key suggests a secret."""
    try:
        waiting = [("", json.loads(text, strict=False))]
    except (ValueError, RecursionError):
        return
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += ((name, item) for item in value)
        elif isinstance(value, str) and (len(value) >= LONG or is_secret_name(name)):
            # JSON escapes can encode a lone surrogate, which UTF-8 cannot.
            yield value.encode(errors="replace").decode()
