"""The keys that say how a command or a request is made."""

import pytest

from oncegate.domain.errors import Invalid


def test_stored_values_are_shown_masked_and_references_by_name(gate, apply, tmp_path):
    apply("""
        [jobs.backup]
        command = "true"
        shell = "/bin/bash"
        stdin = "hidden"
        user = "postgres"
        env = { A = { secret_env = "KEY" }, B = { secret_file = "key" } }
        [jobs.call]
        http = { url = "https://shop.invalid", body = "hidden" }
    """)
    assert gate.jobs.show("backup").target == {
        "command": "true",
        "cwd": str(tmp_path),
        "env": {"A": {"secretEnv": "KEY"}, "B": {"secretFile": str(tmp_path / "key")}},
        "user": "postgres",
        "shell": "/bin/bash",
        "stdin": "********",
    }
    assert gate.jobs.show("call").target["http"]["body"] == "********"


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ('command = "a", env.A = { secret_env = "A", from_env = "B" }', "exactly one of"),
        ('command = "a", env.A.secret_env = "hunter2!"', "A variable's name"),
        ('command = "a", env.A.secret_file = ""', "full path"),
        ('command = "a", shell = "/bin/bash -e"', "no arguments"),
        ('command = "a", user = "two words"', "A user's name"),
        ('python = "a:b", user = "postgres"', "only for a command job"),
        ('http = { url = "https://shop.invalid", body.key = "hunter2" }', "A body is text"),
    ],
)
def test_a_mistake_is_named(apply, keys, says):
    with pytest.raises(Invalid, match=says) as refusal:
        apply(f"jobs.a = {{ {keys} }}")
    assert "hunter2" not in str(refusal.value)
