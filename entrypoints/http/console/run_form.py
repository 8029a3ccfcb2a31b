"""Reading a job's run form, and finding all that is wrong in it."""

import json
from collections.abc import Mapping, Sequence

from oncegate.domain.access.principals import AdminPrincipal
from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.params import Param, Unmatched, from_texts, require_matched, resolve
from oncegate.entrypoints.http.console.frame import Fields
from oncegate.entrypoints.runtime import Runtime

# With a prefix, no parameter's name can clash with the form's own fields.
_MARKS = {"param": "", "marked": "="}


def texts(typed: Fields) -> dict[str, str]:
    """The text of each parameter. An empty field is left out; a lone `=` is the empty text.

    A list has a line for each item, and becomes a JSON array.
    """
    given = {}
    for field, text in typed.items():
        prefix, _, name = field.partition(".")
        if prefix in _MARKS and text:
            given[name] = text.removeprefix(_MARKS[prefix])
        elif prefix == "lines" and text.strip():
            given[name] = json.dumps([item for item in map(str.strip, text.split("\n")) if item])
    return given


async def faults(
    runtime: Runtime, caller: AdminPrincipal, params: Sequence[Param], given: Mapping[str, str]
) -> dict[str, str]:
    """Find every parameter's error. A start reports only the first, so each is tried alone."""
    found, values = {}, from_texts(params, given)
    for param in params:
        value = {param.name: values[param.name]} if param.name in values else {}
        try:
            resolve([param], value)
            try:
                require_matched([param], value, ())
            except Unmatched as unmatched:
                await runtime.match_async(caller, unmatched.checks)
        except InvalidParams as error:
            found[param.name] = error.detail
    return found
