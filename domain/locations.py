"""Where a database is."""

from dataclasses import dataclass
from pathlib import Path

from oncegate.domain.errors import Misconfigured
from oncegate.domain.secret import Secret

_POSTGRES = "postgres://", "postgresql://", "postgresql+psycopg://"


@dataclass(frozen=True, slots=True)
class SqlitePath:
    path: Path


@dataclass(frozen=True, slots=True)
class PostgresUrl:
    url: Secret
    """It may hold a password."""


Location = SqlitePath | PostgresUrl


def is_url(text: str) -> bool:
    return "://" in text


def location(text: str) -> Location:
    if not is_url(text):
        return SqlitePath(Path(text))
    if not text.lower().startswith(_POSTGRES):
        raise Misconfigured("A database must be a SQLite path or a postgresql:// URL.")
    return PostgresUrl(Secret(text))
