"""What all views share: frozen, snake_case in Python and camelCase in JSON."""

from typing import Generic, Self, TypeVar

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from oncegate.domain import paging
from oncegate.entrypoints.views.docstrings import Documented


class View(Documented):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def copy_of(cls, value: object, /, **given: object) -> Self:
        """Take each field that is not *given* from the attribute of *value* with the same name."""
        if given:
            value = {name: getattr(value, name) for name in cls.model_fields.keys() - given} | given
        return cls.model_validate(value, from_attributes=True)

    @classmethod
    def holding(cls, value: object) -> Self:
        """For a view with one field, such as a count."""
        return cls.model_validate(dict.fromkeys(cls.model_fields, value))


V = TypeVar("V", bound=View)


class Page(View, Generic[V]):
    records: list[V]
    total: int
    current: int
    size: int
    pages: int

    @classmethod
    def of(cls, page: paging.Page[V]) -> Self:
        return cls(
            records=list(page.records),
            total=page.total,
            current=page.paging.number,
            size=page.paging.size,
            pages=page.pages,
        )
