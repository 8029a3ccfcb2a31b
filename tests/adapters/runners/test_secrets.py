import os

import pytest

from oncegate.domain.jobs.targets import Command, FromEnv, Http, SecretEnv, SecretFile
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from tests.support.receiver import Receiver, StoredResponse


@pytest.mark.parametrize(
    "saved", [b"hunter2", b"hunter2\n", b"hunter2\r\n", b"\xef\xbb\xbfhunter2\r\n"]
)
def test_a_secret_file_as_people_save_it(perform, tmp_path, saved):
    (tmp_path / "key").write_bytes(saved)
    env = {"KEY": SecretFile(str(tmp_path / "key"))}
    outcome, printed = perform(Command('echo "<$KEY>"; [ "$KEY" = hunter2 ]', "/", env))
    assert (outcome.status, printed) == (Status.SUCCESS, "<***>\n")


def test_a_secret_is_read_anew_for_each_run(perform, tmp_path):
    target = Command('echo "$KEY" ${#KEY}', "/", {"KEY": SecretFile(str(tmp_path / "key"))})
    for value in ("first", "the second"):
        (tmp_path / "key").write_text(value)
        assert perform(target)[1] == f"*** {len(value)}\n"


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda path: None, "secret_file_unreadable"),
        (os.mkdir, "secret_file_unreadable"),
        (os.mkfifo, "secret_file_unfit"),
        (lambda path: path.write_bytes(b"x" * 65537), "secret_file_unfit"),
    ],
)
def test_a_command_does_not_start_without_its_secret(perform, tmp_path, make, code):
    make(tmp_path / "key")
    outcome, printed = perform(Command("echo ran", "/", {"KEY": SecretFile(f"{tmp_path}/key")}))
    assert (outcome.reason.code, printed) == (code, "")


def test_a_secret_in_two_reads_is_masked_and_from_env_is_not(perform, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    monkeypatch.setenv("REGION", "europe")
    env = {"KEY": SecretEnv("KEY"), "REGION": FromEnv("REGION")}
    line = "printf hun; sleep 0.05; printf 'ter2 %s hunt' $REGION"
    assert perform(Command(line, "/", env))[1] == "*** europe hunt"


def test_a_reason_is_masked(perform, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    outcome, _ = perform(Command(("./hunter2",), "/", {"KEY": SecretEnv("KEY")}))
    assert outcome.reason.endswith("(./***).")


def test_an_answer_that_repeats_a_header_or_the_body_is_masked(perform, monkeypatch):
    monkeypatch.setenv("AUTH", "Bearer hunter2")
    monkeypatch.setenv("BODY", "password=swordfish")
    with Receiver(StoredResponse(401, b"hunter2 and password=swordfish are wrong")) as receiver:
        headers = {"Authorization": SecretEnv("AUTH")}
        _, printed = perform(Http(Secret(receiver.url), "POST", headers, SecretEnv("BODY")))
    (request,) = receiver.requests
    assert request.headers["Authorization"] == "Bearer hunter2"
    assert (request.body, printed) == (b"password=swordfish", "*** and *** are wrong")


@pytest.mark.parametrize(
    ("name", "setting", "shown"),
    [
        ("API_TOKEN", Secret("12345678"), "***"),
        ("API_TOKEN", FromEnv("PLAIN"), "***"),
        ("PLAIN", FromEnv("API_TOKEN"), "***"),
        ("CACHE", Secret("redis://:12345678@cache"), "redis://:***@cache"),
        ("API_TOKEN", Secret("1234567"), "1234567"),
        ("PLAIN", Secret("12345678"), "12345678"),
    ],
)
def test_a_long_value_under_a_secrets_name_is_masked(perform, monkeypatch, name, setting, shown):
    monkeypatch.setenv("PLAIN", "12345678")
    monkeypatch.setenv("API_TOKEN", "12345678")
    assert perform(Command(f"echo ${name}", "/", {name: setting}))[1] == f"{shown}\n"


def test_so_is_a_parameter_a_header_and_a_query(perform):
    assert perform(Command("cat", "/"), api_key="12345678")[1] == '{"api_key": "***"}\n'
    with Receiver(StoredResponse(401, b"in-header in-query")) as receiver:
        url = Secret(f"{receiver.url}?token=in-query")
        assert perform(Http(url, headers={"X-Api-Key": Secret("in-header")}))[1] == "*** ***"
