"""A field's docstring is its description in a JSON Schema."""

import pytest

from oncegate.entrypoints.views.base import View


class Parent(View):
    plain: int
    first_name: str
    """Has two
    lines."""
    redefined: str
    """Is true only of the parent."""


class Child(Parent):
    redefined: int
    parent: Parent
    """Refers to another view."""


@pytest.mark.parametrize(("by_alias", "name"), [(True, "firstName"), (False, "first_name")])
def test_a_field_has_its_own_docstring_or_the_one_that_it_inherits(by_alias, name):
    properties = Child.model_json_schema(by_alias)["properties"]
    assert {key: each.get("description") for key, each in properties.items()} == {
        "plain": None,
        name: "Has two\nlines.",
        "redefined": None,
        "parent": "Refers to another view.",
    }
