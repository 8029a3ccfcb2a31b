from contextlib import closing

import pytest

from oncegate.adapters.patterns import ChildPatterns
from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.jobs.params import (
    Param,
    ParamType,
    Unmatched,
    from_texts,
    require_matched,
    resolve,
    to_text,
)
from oncegate.usecases.workflows import matching
from tests.support.refusals import refused

STRING, INTEGER, NUMBER, BOOLEAN, DATE, LIST = ParamType


@pytest.mark.parametrize(
    ("kind", "given", "received"),
    [
        *((STRING, text, text) for text in ["*", " a b ", "it's $HOME", ""]),
        (INTEGER, 3, "3"),
        (INTEGER, 3.0, "3"),
        (NUMBER, 3, "3"),
        (NUMBER, 0.5, "0.5"),
        (BOOLEAN, False, "false"),
    ],
)
def test_a_value_arrives_as_its_type_whether_given_or_default(kind, given, received):
    assert to_text(resolve([Param("p", kind)], {"p": given})["p"]) == received
    assert to_text(resolve([Param("p", kind, default=given)], {})["p"]) == received


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        *((STRING, value) for value in [1, 1.0, True, None, ["a"], "a\0", "\udce9"]),
        *((INTEGER, value) for value in ["1", 1.5, True]),
        *((NUMBER, value) for value in [float("nan"), float("inf"), True]),
        *((BOOLEAN, value) for value in [1, "true"]),
    ],
)
def test_nothing_is_coerced(kind, given):
    with refused(InvalidParams, f"The parameter 'p' must be of type {kind}."):
        resolve([Param("p", kind)], {"p": given})


@pytest.mark.parametrize(
    ("param", "fault"),
    [
        (Param("p", choices=("eu", "us")), "must be among the job's choices"),
        (Param("p", pattern="[a-z]{2}$"), "must match the job's pattern"),
    ],
)
def test_a_refusal_never_repeats_the_value(param, fault):
    assert resolve([param], {"p": "eu"}) == {"p": "eu"}
    with refused(InvalidParams, f"The parameter 'p' {fault}."):
        try:
            require_matched([param], resolve([param], {"p": "eu\n"}), ())
        except Unmatched as unmatched:
            with closing(ChildPatterns()) as patterns:
                matching.check(patterns, unmatched.checks)


def test_only_declared_parameters_are_taken_and_required_ones_must_be_there():
    params = [Param("note"), Param("day", required=True)]
    assert resolve(params, {"day": "friday"}) == {"day": "friday"}
    with refused(InvalidParams, "The parameter 'day' is required."):
        resolve(params, {})
    with refused(InvalidParams, "The job has no parameter 'dya'; did you mean 'day'?"):
        resolve(params, {"dya": "friday"})


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (STRING, " 1 ", " 1 "),
        (INTEGER, " -3 ", -3),
        (INTEGER, "three", "three"),
        (NUMBER, " -3", -3),
        (NUMBER, "2.5", 2.5),
        (BOOLEAN, " Yes ", True),
        (BOOLEAN, "0", False),
        (BOOLEAN, "maybe", "maybe"),
        (BOOLEAN, True, True),
    ],
)
def test_typed_text_is_read_as_the_declared_type_or_left_for_the_check(kind, text, value):
    read = from_texts([Param("p", kind)], {"p": text, "unknown": "1"})
    assert repr(read) == repr({"p": value, "unknown": "1"})


@pytest.mark.parametrize(
    ("declared", "sentence"),
    [
        ({"name": "a-b"}, "A parameter's name is a letter, then up to 63 letters, digits or _."),
        (
            {"type": INTEGER, "pattern": "1"},
            "Only a string parameter, or a list, can have a pattern.",
        ),
        (
            {"pattern": "*"},
            "The pattern is not a regular expression: nothing to repeat at position 0.",
        ),
        ({"required": True, "default": "a"}, "A required parameter cannot have a default."),
        ({"default": 1}, "The default and the choices must be of type string."),
        ({"choices": ("a", 1)}, "The default and the choices must be of type string."),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(declared, sentence):
    with refused(Invalid, sentence):
        Param(**{"name": "p", **declared})
