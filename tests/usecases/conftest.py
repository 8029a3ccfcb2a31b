import pytest

from tests.support.driver import Driver


@pytest.fixture
def driver(runtime):
    return Driver(runtime)
