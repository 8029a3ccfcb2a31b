"""Field docstrings as the descriptions in a JSON Schema.

Python keeps such a docstring only in the source. Pydantic's `use_attribute_docstrings` parses the
source of every model at import. Here it is parsed when a schema is asked for.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler


class Documented(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: Any, handler: GetJsonSchemaHandler, /
    ) -> dict[str, Any]:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for name, docstring in _of_fields(cls).items():
            for key in properties.keys() & {name, cls.model_fields[name].alias}:
                properties[key]["description"] = docstring
        return schema


def _of_fields(model: type[BaseModel]) -> dict[str, str]:
    """A field that a subclass declares again has only the docstring that the subclass gives it."""
    found: dict[str, str | None] = {}
    for owner in reversed(model.__mro__):
        if issubclass(owner, Documented):
            written = _of_module(owner.__module__).get(owner.__name__, {})
            found |= {name: written.get(name) for name in inspect.get_annotations(owner)}
    return {name: text for name, text in found.items() if text and name in model.model_fields}


@cache
def _of_module(module: str) -> dict[str, dict[str, str]]:
    """By the names of the class and of the field."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except OSError:  # An application may be shipped as bytecode alone.
        return {}
    return {each.name: _of_class(each) for each in tree.body if isinstance(each, ast.ClassDef)}


def _of_class(definition: ast.ClassDef) -> dict[str, str]:
    docstrings = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = inspect.cleandoc(text)
    return docstrings
