import pytest

from oncegate.domain.errors import Invalid, InvalidParams
from oncegate.domain.lookups import Lookup

DOCUMENT = {"a": {"items": [{"id": 7}, False], "0": "zero"}, "text": "abc"}
DOCUMENT |= {"a.items": {"k8s.io/name": [{"x.y": 1}]}, "a.0": "zero"}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("a.items.0.id", 7),
        ("a.items.1", False),
        ("a.0", "zero"),
        ("a.items.k8s.io/name.0.x.y", 1),
        ("a.items.2", None),
        ("a.items.-1", None),
        ("text.0", None),
        ("text.upper", None),
        ("b.c", None),
    ],
)
def test_a_path_goes_through_tables_and_lists_only(path, found):
    assert Lookup(path).find(DOCUMENT) == found


@pytest.mark.parametrize("path", ["", "a..b", ".a", "a.", "a\nb", "a" * 201])
def test_a_malformed_path_is_refused(path):
    with pytest.raises(Invalid, match="keys joined by dots"):
        Lookup(path)


@pytest.mark.parametrize("other", [2, True, None])
def test_a_path_that_leads_to_different_values_is_refused(other):
    with pytest.raises(InvalidParams, match=r"a\.b is ambiguous"):
        Lookup("a.b").find({"a.b": 1, "a": {"b": other}})
