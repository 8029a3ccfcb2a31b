import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.paging import MOST, Page, Paging
from tests.support.refusals import refused


def test_pages_are_counted_from_one():
    assert [Paging(*each).offset for each in [(1, 1), (3, 20), (MOST, 1)]] == [0, 40, MOST - 1]


@pytest.mark.parametrize(("total", "pages"), [(0, 0), (1, 1), (20, 1), (21, 2)])
def test_a_part_filled_page_counts(total, pages):
    assert Page([], total, Paging(size=20)).pages == pages


@pytest.mark.parametrize("paging", [(0, 1), (1, 0), (MOST + 1, 1), (1, MOST + 1)])
def test_a_page_that_no_database_could_seek_is_refused(paging):
    with refused(Invalid, "A page number or size must be from 1 to 2147483647."):
        Paging(*paging)


def test_mapping_keeps_the_place_in_the_list():
    assert Page([1, 2], 9, Paging(2, 2)).map(str) == Page(["1", "2"], 9, Paging(2, 2))
