"""The folders of files and inputs, for a job that runs as another user."""

import errno
import hashlib
import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from oncegate.adapters.runners import Runners
from oncegate.domain.jobs.targets import Command
from oncegate.domain.runs.files import InputFile, Inputs
from oncegate.ports.runner import Task

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch users")


class Memory:
    """A gate that offers one input, and keeps what it is sent."""

    def __init__(self, step="make", name="in.txt"):
        self.stored = {}
        self.input = InputFile(step, 3, name, 2, hashlib.sha256(b"in").hexdigest())

    def inputs(self):
        return Inputs(("make",), (self.input,))

    def read(self, file):
        yield b"in"

    def put(self, name, size, content):
        self.stored[name] = b"".join(content())


def perform(line, user=None, gate=None):
    gate, runners, printed = gate or Memory(), Runners({}, run_as={user} - {None}), bytearray()
    task = Task("e", "job", 1, Command(line, "/", user=user), {}, has_inputs=True)
    try:
        return runners.prepare(task, printed.extend, gate).perform(), gate.stored, printed.decode()
    finally:
        runners.close()


PRIVATELY = """umask 077; cp $ONCEGATE_INPUTS/make/3/in.txt $ONCEGATE_FILES/out
echo $ONCEGATE_FILES $ONCEGATE_INPUTS"""


@as_root
def test_a_root_with_only_the_rights_to_switch_users_moves_private_files():
    probe = f"""
from tests.adapters.runners.test_files import perform
outcome, stored, printed = perform({PRIVATELY!r}, "nobody")
assert stored == {{"out": b"in"}}, outcome
print(printed)
"""
    limited = "setpriv", "--bounding-set=-all,+setuid,+setgid,+kill"
    folders = subprocess.check_output([*limited, sys.executable, "-c", probe], text=True).split()
    assert [os.path.lexists(each) for each in folders] == [False, False]


@as_root
def test_another_users_job_cannot_have_the_worker_read_or_remove_what_it_may_not():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (shared := Path(name)).chmod(0o777)
        (private := shared / "private").mkdir(0o700)
        for file in private / "key", shared / "movable":
            file.write_text("secret")
            file.chmod(0o640)
        for line in (
            f"ln -s {private}/key $ONCEGATE_FILES/",
            f"mv {shared}/movable $ONCEGATE_FILES/",
            f"rmdir $ONCEGATE_FILES; ln -s {private} $ONCEGATE_FILES",
            f"rm -r $ONCEGATE_INPUTS; ln -s {private} $ONCEGATE_INPUTS; mkfifo $ONCEGATE_FILES/a",
            f"rmdir $ONCEGATE_FILES; mv {private} $ONCEGATE_FILES || exit 1",
        ):
            outcome, stored, _ = perform(line, "nobody")
            assert (outcome.status, stored) == ("FAILED", {}), line
        assert (private / "key").read_text() == "secret"


@pytest.mark.parametrize("user", [None, pytest.param("nobody", marks=as_root)])
def test_the_next_worker_removes_the_folders_of_a_killed_one_but_not_of_a_living_one(user):
    probe = f"""
import os
from tests.adapters.runners.test_files import Memory, perform
gate = Memory()
gate.put = lambda name, *_: (print(name, flush=True), input(), os._exit(1))
perform("touch $ONCEGATE_FILES/$(basename $ONCEGATE_FILES)", {user!r}, gate)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", probe], **pipes) as worker:
        folder = Path("/tmp" if user else tempfile.gettempdir(), worker.stdout.readline().strip())
        perform("true", user)
        assert (folder / folder.name).exists()
        worker.communicate("\n")
    perform("true", user)
    assert not list(folder.parent.glob(f"oncegate-files-*-{worker.pid}-*"))


@as_root
def test_the_folders_are_closed_to_other_users():
    printed = perform("stat -c '%u %a' $ONCEGATE_FILES $ONCEGATE_INPUTS", "nobody")[2]
    assert printed.splitlines() == [f"{pwd.getpwnam('nobody').pw_uid} 700"] * 2


@pytest.mark.parametrize("place", [{"name": "../../../out"}, {"name": "/tmp/out"}, {"step": ".."}])
def test_an_input_cannot_be_placed_outside_its_folder(place, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    outcome, _, printed = perform("echo ran", gate=Memory(**place))
    assert outcome.reason.startswith("Its inputs could not be fetched. A file's name is")
    assert (printed, list(tmp_path.iterdir())) == ("", [])


@as_root
def test_a_full_disk_on_the_worker_is_the_reason(tmp_path):
    probe = """
from tests.adapters.runners.test_files import Memory, perform
gate = Memory()
gate.read = lambda file: [bytes(1 << 20)]
print(perform("echo ran", gate=gate)[0].reason)
"""
    mount = 'mount -t tmpfs -o size=64k none "$TMPDIR" && "$0" -c "$1" && ls "$TMPDIR"'
    arguments = "unshare", "--mount", "sh", "-c", mount, sys.executable, probe
    printed = subprocess.check_output(arguments, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert printed.decode() == f"Its inputs could not be fetched. {os.strerror(errno.ENOSPC)}.\n"
