import pytest

from oncegate.domain.errors import InvalidParams
from oncegate.domain.jobs.params import Param


@pytest.mark.parametrize(
    "pattern",
    [
        r"a+(-a+)*",
        r"(\w+,)*\w+",
        r"(a+)?",
        r"(a|b-)+",
        r"(a++-?)+",
        r"(a+-?){1,3}",
        r"(a{1}-?)+",
        r"(a+)+",
    ],
)
def test_a_pattern_with_repeats_is_taken(pattern):
    assert Param("p", pattern=pattern).check("aa") == "aa"


def test_a_long_value_never_meets_the_pattern():
    param = Param("p", pattern="a*")
    assert param.check("a" * 1000) == "a" * 1000
    with pytest.raises(InvalidParams, match="must be at most 1000 characters long"):
        param.check("a" * 1001)
    assert Param("p").check("a" * 1001) == "a" * 1001
