import pytest

from tests.support.stage import Stage


@pytest.fixture
def stage(runtime):
    return Stage(runtime)
