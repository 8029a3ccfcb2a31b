"""Reading one field of stored JSON in SQL, alike on both databases."""

from typing import Any

from sqlalchemy import ColumnElement, Text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class JsonField(FunctionElement[str]):
    """The text at a path of keys and list positions, or NULL. The path is never a user's text."""

    type = Text()
    inherit_cache = False

    def __init__(self, document: ColumnElement[str], *path: str | int) -> None:
        super().__init__(document)
        self.path = path


@compiles(JsonField)
def _on_sqlite(field: JsonField, compiler: SQLCompiler, **options: Any) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in field.path)
    return f"json_extract({compiler.process(field.clauses, **options)}, '${path}')"


@compiles(JsonField, "postgresql")
def _on_postgres(field: JsonField, compiler: SQLCompiler, **options: Any) -> str:
    # PostgreSQL refuses a whole document if any string in it holds an escaped NUL.
    document = rf"replace({compiler.process(field.clauses, **options)}, E'\\u0000', E'\\u0001')"
    path = ", ".join(f"'{part}'" for part in field.path)
    return f"json_extract_path_text(CAST({document} AS json), {path})"
