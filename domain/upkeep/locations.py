"""Where a gate keeps its data: its home, and a SQLite path or a PostgreSQL URL."""

import re
from pathlib import Path

from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.domain.secret import Secret
from oncegate.domain.values import Frozen

_POSTGRES = "postgres://", "postgresql://", "postgresql+psycopg://"
_SCHEMA = re.compile(r"(?!pg_)[a-z_][a-z0-9_]{0,47}")

SETTINGS_FILE = "oncegate.toml"
PEPPERS_FILE = "peppers"
MIN_PEPPER = 32
"""The fewest characters that a pepper may have."""


class SqlitePath(Frozen):
    path: Path


class PostgresUrl(Frozen):
    url: Secret
    """Held as a secret because it may contain a password."""


Location = SqlitePath | PostgresUrl


def is_url(text: str) -> bool:
    return "://" in text


def location(text: str) -> Location:
    if not is_url(text):
        return SqlitePath(Path(text))
    if not text.lower().startswith(_POSTGRES):
        raise Misconfigured("A database must be a SQLite path or a postgresql:// URL.")
    return PostgresUrl(Secret(text))


def schema_name(text: str) -> str:
    """Validate a schema's name.

    With a prefix it also names the NOTIFY channel, in at most 63 bytes.
    """
    if not _SCHEMA.fullmatch(text):
        raise Invalid(
            "A schema's name is up to 48 lower-case letters, digits and _, and does not begin "
            "with a digit or pg_."
        )
    return text
