"""Each page's examples run from top to bottom, in an empty folder, as a reader would run them.

A block with a `title` is a file. `sh` blocks share one shell, in which a line that ends in `&`
starts a server. A `python` block is a script. `text` and `json` blocks only illustrate. A block
that needs more names the test that runs it, in `tested-by`.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.docs import PAGES, ROOT, blocks
from tests.support.waiting import free_port

PRELUDE = """
set -euo pipefail
trap 'status=$?; kill $(jobs -p) 2>/dev/null || true; wait; exit $status' EXIT
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
await_server() {
  for _ in $(seq 600); do
    (exec 3<>/dev/tcp/127.0.0.1/8080) 2>/dev/null && return
    sleep 0.1
  done
  return 1
}
"""


def steps(page):
    for block in blocks(page):
        if block.tested_by or (block.language in ("text", "json", "mermaid") and not block.title):
            continue
        if block.title:
            yield f"printf %s {shlex.quote(block.text)} > {shlex.quote(block.title)}"
        elif block.language == "python":
            yield f"printf %s {shlex.quote(block.text)} > example.py; python example.py"
        else:
            assert block.language == "sh", f"nothing runs a {block.language!r} block of {page}"
            text = re.sub(
                r"(oncegate .*serve\b)(?!.*--port)(.* &)", r"\1 --port 8080\2", block.text
            )
            yield re.sub(r" &$", " &\nawait_server", text, flags=re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))])
def test_the_examples_run(page, tmp_path):
    script = "\n".join([PRELUDE, *steps(page)]).replace("8080", str(free_port()))
    environ = {name: text for name, text in os.environ.items() if "ONCEGATE" not in name}
    environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environ['PATH']}"
    (folder := tmp_path / "reader").mkdir()
    with (tmp_path / "log").open("wb") as log:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        assert shell.wait(150) == 0, (tmp_path / "log").read_text()[-4000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def test_a_block_that_is_run_elsewhere_names_a_test_that_reads_its_page():
    for page in PAGES:
        for test in {block.tested_by for block in blocks(page)} - {None}:
            assert page in (ROOT / test).read_text(), f"{test} does not read {page}"


def anchors(page):
    """The fragments that GitHub makes of a page's headings."""
    prose = re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES.values():
        for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text("utf-8")):
            path, _, fragment = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {link}"
            assert not fragment or fragment in anchors(target), f"{page.name} links to {link}"


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text("utf-8")
    assert [page for page in PAGES if f"(docs/{page})" not in readme] == ["README.md"]
