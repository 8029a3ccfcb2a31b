"""The ways in which programs escape text when they print it.

Each encoder returns the escaped text without the enclosing quotes, so encoders can be chained.
"""

import html
import json
import re
from collections.abc import Callable
from functools import partial
from itertools import groupby
from urllib.parse import quote

Encoder = Callable[[str], str]

_PERCENT = re.compile(r"%[0-9A-F]{2}")
_UNPRINTABLE = re.compile("[\u2028\u2029\ud800-\udfff]")
_C_ESCAPES = dict(zip("\a\b\t\n\v\f\r", "abtnvfr", strict=True))
_ECHO_ESCAPE = re.compile(r"\\(?:(0?[0-7]{1,3})|([abefnrtv\\])|c.*)", re.DOTALL)
_ECHO_ESCAPES = {letter: char for char, letter in _C_ESCAPES.items()} | {"e": "\x1b", "\\": "\\"}
_NODE_ESCAPES = {code: f"\\x{code:02X}" for code in (*range(0x20), *range(0x7F, 0xA0))} | {
    ord(char): "\\" + letter for char, letter in zip("\b\t\n\f\r\\", "btnfr\\", strict=True)
}


def to_bytes(text: str) -> bytes:
    """Encode *text*, restoring any non-UTF-8 bytes that it holds as lone surrogates."""
    return text.encode(errors="surrogateescape")


def _replacing(pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> Encoder:
    return partial(re.compile(pattern).sub, replacement)


def _then(first: Encoder, second: Encoder) -> Encoder:
    return lambda text: second(first(text))


def _code_points(characters: str) -> Encoder:
    return _replacing(f"[{characters}]", lambda found: f"\\u{ord(found[0]):04x}")


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _ascii_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _python(text: str, show: Encoder = repr) -> str:
    """Escape as `repr` does inside single quotes.

    Appending `"` makes Python choose those quotes.
    """
    return show(text + '"').partition("'")[2][:-2]


def _node(text: str) -> str:
    return text.translate(_NODE_ESCAPES)


def _c_escapes(text: str) -> str:
    if text in _C_ESCAPES:
        return "\\" + _C_ESCAPES[text]
    return "".join(f"\\{byte:03o}" for byte in to_bytes(text))


def _is_printable(char: str, utf8: bool) -> bool:
    """Mimic the C library's `iswprint`. In the C locale, only ASCII is printable."""
    return " " <= char <= "~" or (utf8 and char >= "\xa0" and not _UNPRINTABLE.match(char))


def _bash_dollar_quotes(text: str, *, utf8: bool) -> str:
    own = {"\x1b": "\\E", "\\": "\\\\", "'": "\\'"}
    return "".join(
        own.get(char) or (char if _is_printable(char, utf8) else _c_escapes(char)) for char in text
    )


def _coreutils(text: str, *, utf8: bool) -> str:
    """Quote as GNU coreutils do: in single quotes, with `$'...'` around unprintable characters."""
    written = ""
    for printable, run in groupby(text, partial(_is_printable, utf8=utf8)):
        if printable:
            quoted = _single_quotes("".join(run))
            written += quoted if not written or quoted.startswith("'") else "''" + quoted
        else:
            written += "'$'" + "".join(map(_c_escapes, run))
    return written


def _echo(text: str) -> str:
    """Mimic `echo` in dash (Debian's `sh`), which interprets escapes and stops at `\\c`."""

    def meaning(escape: re.Match[str]) -> str:
        if escape[1]:
            return bytes([int(escape[1], 8) % 256]).decode(errors="surrogateescape")
        return _ECHO_ESCAPES.get(escape[2], "")

    return _ECHO_ESCAPE.sub(meaning, text)


def _url(safe: str, space: str = "%20", tilde: str = "~") -> Encoder:
    return lambda text: quote(to_bytes(text), safe).replace("%20", space).replace("~", tilde)


_single_quotes = _replacing("'", r"'\\''")
_double_quotes = _replacing(r'[$`"\\]', r"\\\g<0>")
_unescape_quote = _replacing(r"(\\\\)|\\(')", r"\1\2")
_lower_case_digits = partial(_PERCENT.sub, lambda escape: escape[0].lower())
_python_ascii = partial(_python, show=ascii)
_python_bytes = partial(_python, show=lambda text: repr(to_bytes(text)))

_URLS = (
    _url(""),  # RFC 3986
    _url("/"),  # Python's `quote`
    _url("", space="+"),  # forms in Python and Go
    _url("", space="+", tilde="%7E"),  # forms in PHP
    _url("*", space="+", tilde="%7E"),  # forms in JavaScript and Java
    _url("!*'()"),  # `encodeURIComponent`
    _url("!*'();,/?:@&=+$#"),  # `encodeURI`
)

JSON: tuple[Encoder, ...] = _json, _ascii_json

OUTER: tuple[Encoder, ...] = (
    *JSON,
    _then(_json, _json),  # a JSON log line that a collector has wrapped again
    _then(_json, _code_points("<>&\u2028\u2029")),  # Go
    _then(_ascii_json, _replacing("/", r"\\/")),  # PHP
    _python,
    _then(_python, _unescape_quote),
    _python_bytes,
    _then(_python_bytes, _unescape_quote),
    _single_quotes,  # `set -x` in bash, and `@sh` in jq
    _double_quotes,  # `export -p` in bash
    partial(_bash_dollar_quotes, utf8=False),
    _replacing(r"""[ !"$&'()*,;<>?[\\\]^`{|}]|(?<=[=:])~""", r"\\\g<0>"),  # `printf %q` in bash
    _URLS[0],
)
"""The encoders that are often applied to already escaped text, as in a JSON log line."""

ALL: tuple[Encoder, ...] = (
    *OUTER,
    _then(_json, _code_points("\x7f")),  # jq
    _then(_json, _code_points("<>&='\u2028\u2029")),  # Gson
    _python_ascii,
    _then(_python_ascii, _unescape_quote),
    _node,
    _then(_node, _replacing("'", r"\\'")),
    partial(_bash_dollar_quotes, utf8=True),
    partial(_coreutils, utf8=False),
    partial(_coreutils, utf8=True),
    _replacing("'", "'\"'\"'"),  # `shlex.quote`
    _replacing("'+", "'\"\\g<0>\"'"),  # `export -p` in dash
    _replacing("'", "''"),  # SQL and YAML
    _replacing('"', '""'),  # CSV
    html.escape,
    _echo,
    *_URLS[1:],
    *(_then(url, _lower_case_digits) for url in _URLS[:3]),
)
