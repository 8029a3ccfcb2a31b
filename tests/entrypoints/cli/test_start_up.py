"""A command loads only what it uses, because importing is most of its time."""

import subprocess
import sys

import pytest

from tests.support import processes

RUN = """
import linecache, sys
from oncegate.entrypoints.cli import main

main(sys.argv[1:])
print("loaded:", *sys.modules, *linecache.cache)
"""
NEVER = {
    "alembic",
    "babel",
    "jinja2",
    "passlib",
    "psycopg",
    "rich.console",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.orm",
    "starlette",
    "oncegate.entrypoints.cli.tokens",
    "oncegate.entrypoints.library.gate",
    "oncegate.entrypoints.worker",
}
DATABASE = {"cryptography", "sqlalchemy", "oncegate.entrypoints.settings"}
HTTP = {"httpx2"}


@pytest.mark.parametrize(
    ("command", "says", "unused"),
    [
        ("jobs next @daily", "00:00:00 UTC", DATABASE | HTTP),
        ("jobs check jobs.toml", "defines 1 job", DATABASE | HTTP),
        ("jobs list", "SCHEDULE", HTTP),
        ("status", "all right", HTTP),
        ("--url http://127.0.0.1:1 jobs list", "not signed in", DATABASE),
        ("call report --url http://127.0.0.1:1", "token is missing or not valid", DATABASE),
    ],
)
def test_a_command_loads_only_what_it_uses(home, tmp_path, command, says, unused):
    (tmp_path / "jobs.toml").write_text("jobs.report.command = 'true'")
    variables = {"ONCEGATE_HOME": home, "ONCEGATE_TOKEN": "x", "XDG_CONFIG_HOME": tmp_path}
    printed = subprocess.check_output(
        [sys.executable, "-c", RUN, *command.split()],
        cwd=tmp_path,
        env=processes.environment(variables),
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    answer, _, names = printed.partition("loaded:")
    assert says in answer
    assert (NEVER | unused) & set(names.split()) == set()
    assert "/entrypoints/" not in names, "it read its own source"
