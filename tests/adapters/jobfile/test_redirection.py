"""Under dash, `false &> log` succeeds. A file must say which shell is to read such a line."""

import json

import pytest

from oncegate import Invalid


@pytest.mark.parametrize("line", ["false &> log", "# it's nightly\nfalse &>>log # isn't it"])
def test_it_is_refused_unless_a_shell_is_named(apply, line):
    job = f"jobs.dump.command = {json.dumps(line)}\n"
    with pytest.raises(Invalid, match=r"key 'command': .* set shell"):
        apply(job)
    assert apply(job + 'defaults.shell = "/bin/bash"')[0].remarks == []
    assert "dash" in apply(job + 'jobs.dump.shell = "/bin/sh"')[0].remarks[0]


@pytest.mark.parametrize(
    "command",
    ["bash -c 'a &> b'", 'echo "\\" &> "', "a > b 2>&1", "a # &> b", r"a \&> b", ["echo", "&>"]],
)
def test_what_only_looks_like_it_is_accepted(apply, command):
    assert apply(f"jobs.dump.command = {json.dumps(command)}")[0].remarks == []
