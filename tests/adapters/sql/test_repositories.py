"""mypy lets a repository have more methods than its port, so they are compared here too."""

import inspect

import pytest

from oncegate.adapters.sql.transaction import SqlTx
from oncegate.ports.transaction import Tx

PORTS = {name: port for name, port in Tx.__annotations__.items() if name != "random"}


def methods(kind):
    found = inspect.getmembers(kind, inspect.isfunction)
    return {name: method for name, method in found if not name.startswith("_")}


def shape(method):
    """A port's arguments are positional, so their names do not count."""
    return [
        (each.name if each.kind is each.KEYWORD_ONLY else None, each.annotation)
        for each in inspect.signature(method).parameters.values()
    ]


@pytest.mark.parametrize("name", PORTS)
def test_a_repository_takes_the_calls_of_its_port_and_no_others(name):
    wanted, present = methods(PORTS[name]), methods(type(getattr(SqlTx(None, None, {}), name)))
    assert {each: shape(present[each]) for each in present} == {
        each: shape(wanted[each]) for each in wanted
    }
