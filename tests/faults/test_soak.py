"""A little of `make soak`."""

import sys

import pytest

from tests.faults import neighbours, soak


def test_two_kills_lose_nothing_and_start_nothing_twice(tmp_path):
    assert soak.kill(soak.Site(tmp_path), rounds=2, seed=1).startswith("2 kills")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs prlimit")
def test_oversized_and_nested_requests_are_refused_under_a_memory_cap(tmp_path):
    assert soak.abuse(soak.Site(tmp_path), copies=1, slow=0).startswith("4 abusive")


def test_a_quiet_tenant_works_on_beside_a_noisy_one(tmp_path):
    report, _, _ = neighbours.noisy_neighbour(tmp_path, seconds=1, size=0.02)
    assert "no 5xx" in report
