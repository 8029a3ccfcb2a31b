"""`users disable`, for a person who has issued tokens."""

from contextlib import closing

from oncegate.entrypoints.runtime import Runtime, Setup
from tests.support.commands import Commands
from tests.support.driver import Driver


def test_the_command_names_the_tokens_and_how_to_end_them(home, capsys, monkeypatch):
    run = Commands(home, capsys, monkeypatch)
    with closing(Runtime(Setup(home, environ={})).open()) as runtime:
        driver = Driver(runtime)
        key_id = driver.token(by=driver.admin(can=["tokens:*"])).token.key_id
    assert "admin:ada" in run.text("tokens", "list")
    first = run("users", "disable", "ada")
    assert (key_id in first.out, "--revoke-tokens" in first.err) == (True, True)
    assert run.json("users", "disable", "ada")["tokens"][0]["status"] == "ACTIVE"
    second = run("users", "disable", "ada", "--revoke-tokens")
    assert (key_id in second.out, "REVOKED" in second.out, second.err) == (True, True, "")
