"""Being a newcomer."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.docs import block
from tests.support.processes import Process, environment


def quickstart(home, **options):
    """A running `quickstart`, with the `.url`, `.curl` and `.password` that it printed."""
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    _, *words = block("getting-started.md", "quickstart").split()
    process = Process(home, *words, "--port", 0, **options)
    process.wait_until(lambda: process.events("serving"))
    process.url = process.events("serving")[0]["url"]
    process.curl = re.search(r"^curl .*?(?=\n\n)", process.log, re.MULTILINE | re.DOTALL)[0]
    process.password = (found := re.search(r"(\S+) +\(shown this once", process.log)) and found[1]
    return process


def paste(line):
    env = environment({"no_proxy": "127.0.0.1"})
    return json.loads(subprocess.check_output(["sh", "-c", line], env=env, timeout=60))


def assert_pasting_twice_runs_once(process, number=1):
    first, second = paste(process.curl), paste(process.curl)
    assert (first["code"], second["code"]) == (202, 200)
    assert first["data"]["id"] == second["data"]["id"]
    assert second["data"]["output"] == f"Hello, world! This is run number {number}.\n"
