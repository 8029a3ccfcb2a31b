"""The benchmark still runs. Nothing is asserted of its speed."""

import shutil

import pytest

from tests.tools.benchmarks import serving
from tests.tools.benchmarks.bench import Bench, Row


@pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")
def test_a_short_run_gets_only_good_answers(tmp_path):
    rows = list(serving.measure(Bench(tmp_path, None, rounds=1, seconds=1, size=0.001)))
    assert {row.work for row in rows} >= {serving.READ, serving.TRIGGER}


def test_a_verdict_is_the_median_of_ratios_within_rounds():
    row = Row("Work", "peer", ours=[1, 30, 8], theirs=[2, 10, 8], unit="/s", goal=1.5)
    assert str(row) == "| Work | peer | 8 /s | 8 /s | **1.00** (0.50 to 3.00) | ≥ 1.5, **missed** |"
