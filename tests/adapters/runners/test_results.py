"""What each kind of job leaves as its result."""

import os
import tempfile
from pathlib import Path

import pytest

from oncegate.adapters.runners import Runners
from oncegate.domain.jobs.targets import Command, Http, Python, SecretEnv
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import Secret
from tests.adapters.runners.conftest import Attempt
from tests.support.receiver import Receiver, StoredResponse

FILE = '"$ONCEGATE_RESULT"'


def test_a_command_writes_a_file_that_is_masked_and_removed(perform, monkeypatch):
    monkeypatch.setenv("KEY", "correct-horse")
    line = f'printf \'{{"key": "%s", "n": 1}}\' "$KEY" > {FILE}; echo {FILE}'
    outcome, printed = perform(Command(line, "/", {"KEY": SecretEnv("KEY")}))
    assert (outcome.status, outcome.result) == (Status.SUCCESS, '{"key":"***","n":1}')
    file = Path(printed.strip())
    assert not file.exists()
    file.parent.rmdir()  # as a cleaner of temporary files would
    assert perform(Command(f"echo {{}} > {FILE}", "/"))[0].result == "{}"
    assert perform(Command("true", "/"))[0].result is None


@pytest.mark.parametrize(
    ("line", "status", "code", "result"),
    [
        (f"echo > {FILE}", "SUCCESS", None, None),
        (f"echo done > {FILE}", "FAILED", "result_not_object", None),
        (f"head -c 70000 /dev/zero > {FILE}", "FAILED", "result_too_large", None),
        (f"echo done > {FILE}; exit 3", "FAILED", "command_exited", None),
        (f"echo {{}} > {FILE}; exit 3", "FAILED", "command_exited", "{}"),
        (
            f'chmod 700 "${{ONCEGATE_RESULT%/*}}"; ln -sf $PWD/other {FILE}',
            "FAILED",
            "result_replaced",
            None,
        ),
    ],
)
def test_bad_content_fails_the_attempt(perform, tmp_path, line, status, code, result):
    (tmp_path / "other").write_text('{"other": true}')
    outcome, _ = perform(Command(line, str(tmp_path)))
    assert (outcome.status, outcome.reason and outcome.reason.code) == (status, code)
    assert outcome.result == result


def test_a_command_still_runs_where_no_file_can_be_made(perform, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    outcome, printed = perform(Command('echo "${ONCEGATE_RESULT-unset}"', "/"))
    assert (outcome.status, printed) == (Status.SUCCESS, "unset\n")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch user")
def test_another_user_can_write_the_file_but_not_its_folder():
    line = f"! rm -f {FILE} && ! touch {FILE}.new && echo '{{\"a\": 1}}' > {FILE}"
    runners = Runners({}, run_as={"nobody"})
    outcome = Attempt(runners, Command(line, "/", user="nobody"), {}).start().outcome()
    runners.close()
    assert (outcome.status, outcome.result) == (Status.SUCCESS, '{"a":1}')


@pytest.mark.parametrize("isolate", [False, True])
def test_only_a_returned_dict_is_a_result(perform, tmp_path, isolate):
    (tmp_path / f"returns_{isolate}.py").write_text(
        "import datetime\ndef run(text):\n    return eval(text)\n"
    )
    target = Python(f"returns_{isolate}:run", str(tmp_path))
    expected = {
        "{'day': datetime.date(2027, 1, 31)}": '{"day":"2027-01-31"}',
        "'{}'": None,
        "[1]": None,
        "{'a': float('nan')}": None,
        "{'a': 'x' * 70000}": None,
    }
    for text, result in expected.items():
        outcome, _ = perform(target, text=text)
        assert (outcome.status, outcome.result) == (Status.SUCCESS, result)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        (b'{"echo": "correct-horse"}', '{"echo":"***"}'),
        (b"[1]", None),
        (b"{}" + b" " * 70000, None),
    ],
    ids=["object", "list", "large"],
)
def test_only_an_answer_that_is_a_json_object_is_a_result(perform, monkeypatch, body, result):
    monkeypatch.setenv("KEY", "correct-horse")
    with Receiver(StoredResponse(200, body)) as receiver:
        outcome, _ = perform(Http(Secret(receiver.url), "POST", {"Key": SecretEnv("KEY")}))
    assert (outcome.status, outcome.result) == (Status.SUCCESS, result)
