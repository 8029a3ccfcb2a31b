"""What a user's type checker makes of the library."""

import subprocess
import sys

import oncegate
from tests.support.docs import ROOT

# Under --strict, an ignore that is not needed is an error: so each marks a mistake that is caught.
USER = """
from typing import assert_type
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from oncegate import {names}
from oncegate import Gait  # type: ignore[attr-defined]

gate = Gate.open()

@gate.job
def bare(day: str) -> int: return 1

@gate.job(schedule="* * * * *", overlap="skip", timeout=None)
def unnamed() -> None: ...

assert_type(bare("friday"), int)
gate.job("x", shedule="")  # type: ignore[call-overload]
gate.job("x", retries="2")  # type: ignore[call-overload]

@gate.require_token("orders:write")
@gate.idempotent(rerun_unknown=True)
def create(request: Request) -> Response: return Response()

@gate.require_admin
async def show(request: Request) -> Response: return Response()

Route("/", create), Route("/", show)

async def main() -> None:
    assert_type(await gate.aio.tokens.create("ci", scopes="a"), IssuedToken)
    assert_type(await gate.aio.jobs.list(), list[Job])
    assert_type((await gate.aio.trigger("x", key="k")).status, Status)
    await gate.aio.tokens.create("ci")  # type: ignore[call-arg]
    await gate.aio.trigger("x", key=1)  # type: ignore[arg-type]
    await show("not a request")  # type: ignore[arg-type]
    async for text in gate.aio.executions.follow("id"):
        assert_type(text, str)
    with gate.testing("folder") as t:
        assert_type(t, Sandbox)
"""


def test_signatures_reach_a_users_mypy(tmp_path):
    (user := tmp_path / "user.py").write_text(USER.format(names=", ".join(oncegate.__all__)))
    (config := tmp_path / "mypy.ini").write_text(
        "[mypy]\nstrict = true\nfollow_imports = silent\n"
        # The libraries behind the public face take most of the time, and add nothing to it.
        "[mypy-sqlalchemy.*,alembic.*,psycopg.*,celery.*,kombu.*,redis.*,limits.*,rich.*,"
        "httpx2.*,cryptography.*,jinja2.*,babel.*,prometheus_client.*,opentelemetry.*]\n"
        "follow_imports = skip\n"
    )
    options = "--config-file", config, "--cache-dir", tmp_path / "cache"
    examples = ROOT / "docs/examples/starlette_app.py", ROOT / "docs/examples/fastapi_app.py"
    command = [sys.executable, "-m", "mypy", *options, user, *examples]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
