import pytest

from tests.support.pages import Visitor

JOBS = """
    [jobs.report]
    group = "finance"
    command = ["true"]
    env = { API_KEY = "hunter2-hunter2" }
    schedule = "0 9 * * 1-5"

    [jobs.deploy]
    group = "ops"
    command = ["true"]
    params.version = { type = "string", required = true, pattern = "v[0-9]+" }
    params.replicas = { type = "integer", default = 2 }
    params.region = { type = "string", choices = ["eu", "us"] }
    params.key = { type = "boolean", default = false }
"""


@pytest.fixture
def can():
    return "tokens:*"


@pytest.fixture
def ada(gate, http, apply, can):
    """A signed-in admin, on a gate with two jobs."""
    apply(JOBS)
    return Visitor(gate, http, can=can)
