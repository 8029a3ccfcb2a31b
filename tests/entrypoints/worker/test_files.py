"""Files out of a job and into later steps, with a real worker."""

import os
import tempfile
import threading
from datetime import timedelta
from pathlib import Path

import pytest

import oncegate
from oncegate.adapters.blobs import FolderBlobs
from oncegate.domain.errors import Unavailable
from oncegate.domain.runs.evidence import EvidenceMissing
from oncegate.entrypoints.store_source import StoreSource
from tests.support.waiting import eventually
from tests.support.working import ended, set_back, watch_attempts, working

LEAVES = "cd $ONCEGATE_FILES; echo good > good.txt; "


@pytest.fixture
def clock():
    return None


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The worker's folder for temporary files, in which nothing may be left."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    eventually(lambda: not list(folder.glob("oncegate-files-*")))


@pytest.fixture
def run(gate, apply, scratch):
    def run(text, job="job"):
        apply(text)
        return ended(gate, gate.trigger(job))

    with working(gate):
        yield run


@pytest.fixture
def saved(gate, tmp_path):
    def saved(execution_id):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        paths = gate.executions.download_files(execution_id, folder)
        return {str(path.relative_to(folder)): path.read_text() for path in paths}

    return saved


def command(line, keys=""):
    return f"[jobs.job]\ncommand = '''{line}'''\n{keys}"


def steps(execution):
    return {step.name: step.id for step in execution.steps}


@pytest.mark.both_databases
def test_each_attempt_keeps_its_own_files(run, saved, database):
    line = LEAVES + "cp good.txt './-同 样'; echo $ONCEGATE_ATTEMPT > n; : > empty; grep 2 n"
    done = run(command(line, "retries = 1"))
    last = {"good.txt": "good\n", "-同 样": "good\n", "empty": "", "n": "2\n"}
    first = {f"attempt-1/{name}": text for name, text in (last | {"n": "1\n"}).items()}
    assert (done.status, saved(done.id)) == ("SUCCESS", first | last)


@pytest.mark.parametrize("gate_settings", [{"max_file_size": "1KiB"}])
def test_what_is_no_plain_file_gives_its_reason_and_the_rest_is_kept(run, saved, tmp_path):
    (outside := tmp_path / "outside").write_text("private")
    for line, cause in {
        f"ln -s {outside} bad": "It is a link",
        f"ln {outside} bad": "It is a link",
        "ln -s .. bad": "It is a link",
        "mkfifo bad": "It is a pipe",
        "mkdir bad; echo > bad/inner": "It is a folder",
        "head -c 1025 /dev/zero > bad": "larger than 'max_file_size', which is 1KiB",
        r"""echo > "$(printf 'a\nb')" """: r"'a\nb' was not stored. A file's name is",
        r"""echo > "$(printf 'a\377')" """: "printable UTF-8",
        "echo > $(head -c 250 /dev/zero | tr '\\0' '\\377')": "printable UTF-8",
        r"echo > '..\x' ": "no slash or backslash",
        "echo > ...": "not only dots",
        f"echo > {'x' * 201}": "up to 200 bytes",
        "echo > $API_TOKEN.txt": "'***.txt' was not stored. A file's name holds a secret.",
    }.items():
        done = run(command(LEAVES + line, "env.API_TOKEN = 'hunter2hunter2'"))
        assert (done.status, cause in done.reason) == ("FAILED", True), done.reason
        assert saved(done.id) == {"good.txt": "good\n"}
        assert "hunter2" not in done.output
    assert outside.read_text() == "private"


def test_a_folder_that_was_replaced_or_overfilled_stores_nothing(run, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").touch()
    linked = run(command(f"rmdir $ONCEGATE_FILES; ln -s {outside} $ONCEGATE_FILES"))
    assert linked.reason.startswith("$ONCEGATE_FILES cannot be read as a folder.")
    crowded = run(command("cd $ONCEGATE_FILES; seq 101 | xargs touch"))
    assert crowded.reason == "An attempt may leave at most 100 files."
    assert (linked.evidence, crowded.evidence, (outside / "private").exists()) == ([], [], True)


def test_a_job_may_make_its_folder_anew_or_remove_it(run, saved):
    anew = run(command("rm -r $ONCEGATE_FILES; mkdir $ONCEGATE_FILES; " + LEAVES))
    assert saved(anew.id) == {"good.txt": "good\n"}
    assert run(command("rm -r $ONCEGATE_FILES")).status == "SUCCESS"


def test_an_empty_folder_is_reused_under_another_name(run):
    first, second = (run(command("ls -id $ONCEGATE_FILES")).output.split() for _ in range(2))
    assert (first[0] == second[0], first[1] == second[1]) == (True, False)


def test_a_full_disk_at_the_gate_is_the_reason(run, monkeypatch, home):
    monkeypatch.setattr(FolderBlobs, "free_space", lambda _: 0)
    done = run(command(LEAVES))
    assert done.reason == (
        "The file 'good.txt' was not stored. "
        "The evidence folder's disk would have less than 'min_free_space' left."
    )
    assert not list(home.glob("evidence/**/*.draft"))


def test_a_timed_out_attempt_keeps_its_files_and_its_reason(run, saved):
    done = run(command(LEAVES + "mkfifo bad; sleep 60", "timeout = '1s'"))
    assert (done.status, saved(done.id)) == ("TIMED_OUT", {"good.txt": "good\n"})
    assert "'bad' was not stored" in done.output


def test_files_outlast_an_outage_that_is_longer_than_the_timeout(gate, apply, saved, monkeypatch):
    attempts, put = watch_attempts(monkeypatch), StoreSource.put_file
    tried, back = threading.Event(), threading.Event()

    def flaky(*arguments):
        if not back.is_set():
            tried.set()
            raise Unavailable
        put(*arguments)
        put(*arguments)  # as after an answer that was lost

    monkeypatch.setattr(StoreSource, "put_file", flaky)
    apply(command(LEAVES))
    with working(gate):
        execution = gate.trigger("job")
        assert tried.wait(30)
        set_back(attempt := attempts[execution.id], "started_at", timedelta(days=1).total_seconds())
        attempt.handle(type(attempt.state).tick)
        back.set()
        assert ended(gate, execution).status == "SUCCESS"
    assert saved(execution.id) == {"good.txt": "good\n"}


PIPELINE = """
    [jobs.make]
    command = 'cd $ONCEGATE_FILES; echo $ONCEGATE_ATTEMPT > n; touch of-$ONCEGATE_ATTEMPT; grep 2 n'
    retries = 1
    [jobs.other]
    command = 'echo unasked > $ONCEGATE_FILES/other'
    [jobs.quiet]
    command = 'true'
    [jobs.use]
    command = 'test -e ready || exit 1; cd $ONCEGATE_INPUTS; find . | LC_ALL=C sort; cat make/n'
    [jobs.flow]
    steps.make = { job = "make" }
    steps.other = { job = "other" }
    steps.quiet = { job = "quiet", after = ["make", "other"] }
    steps.use = { job = "use", after = ["quiet"], inputs = ["make", "quiet"] }
"""
FOUND = [".", "./make", "./make/n", "./make/of-2", "./quiet", "2"]


@pytest.mark.both_databases
def test_a_step_and_its_rerun_get_the_last_attempts_of_just_its_inputs(
    run, gate, tmp_path, database
):
    (tmp_path / "ready").touch()
    use = steps(run(PIPELINE, "flow"))["use"]
    assert gate.executions.output(use).split() == FOUND
    assert ended(gate, gate.executions.rerun(use)).output.split() == FOUND


def test_a_resume_gets_the_files_of_the_steps_that_it_keeps(run, gate, tmp_path):
    again = ended(gate, gate.executions.rerun(run(PIPELINE, "flow").id, failed=True))
    (tmp_path / "ready").touch()
    resumed = ended(gate, gate.executions.rerun(again.id, failed=True))
    assert gate.executions.output(steps(resumed)["use"]).split() == FOUND


def test_the_files_of_items_are_found_by_index_also_after_resumes(run, gate, tmp_path):
    done = run(
        """
        [jobs.bill]
        params.id = { required = true }
        command = 'echo $ONCEGATE_PARAM_ID | tee $ONCEGATE_FILES/line | grep a || test -e billable'
        [jobs.sheet]
        command = 'test -e ready && cd $ONCEGATE_INPUTS && grep . bill/*/line'
        [jobs.job.steps]
        bill = { job = "bill", for_each = ["a", "b", "aa"], params = { id = { from = "item" } } }
        sheet = { job = "sheet", after = ["bill"], inputs = ["bill"] }
        """
    )
    for name in "billable", "ready":
        assert done.status == "FAILED"
        (tmp_path / name).touch()
        done = ended(gate, gate.executions.rerun(done.id, failed=True))
    found = gate.executions.output(steps(done)["sheet"]).split()
    assert found == ["bill/0/line:a", "bill/1/line:b", "bill/2/line:aa"]


def test_an_input_that_is_damaged_or_lost_fails_the_step_before_it_starts(
    run, gate, tmp_path, home
):
    (tmp_path / "ready").touch()
    ids = steps(run(PIPELINE, "flow"))
    file = next(each for each in gate.executions.files(ids["make"])[::-1] if each.file_name == "n")
    (stored := home / "evidence" / file.sha256).write_text("9\n")
    damaged = ended(gate, gate.executions.rerun(ids["use"]))
    assert damaged.reason == "Its inputs could not be fetched. make/n does not match its digest."
    stored.unlink()
    lost = ended(gate, gate.executions.rerun(ids["use"]))
    assert lost.reason == f"Its inputs could not be fetched. {EvidenceMissing.detail}"
    assert damaged.output == lost.output == ""


def test_inputs_name_only_earlier_steps(apply):
    with pytest.raises(oncegate.Invalid, match=r"has 'mak' in its 'inputs'.*'make'"):
        apply(PIPELINE.replace('inputs = ["make"', 'inputs = ["mak"'))


@pytest.mark.parametrize("isolate", ["false", "true"])
def test_python_jobs_find_both_folders_in_current(run, saved, tmp_path, isolate):
    (tmp_path / f"sheets_{isolate}.py").write_text(
        "from oncegate import current\n"
        "def make(): (current().files / 'a').write_text('one')\n"
        "def use(): (current().files / 'b').write_text((current().inputs / 'make/a').read_text())\n"
    )
    done = run(
        f"""
        jobs.make = {{ python = 'sheets_{isolate}:make', isolate = {isolate} }}
        jobs.use = {{ python = 'sheets_{isolate}:use', isolate = {isolate} }}
        jobs.job.steps.make.job = 'make'
        jobs.job.steps.use = {{ job = 'use', after = 'make', inputs = 'make' }}
        """
    )
    assert saved(steps(done)["use"]) == {"b": "one"}


def test_a_download_never_overwrites(run, gate, tmp_path):
    done = run(command(LEAVES))
    (tmp_path / "good.txt").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(oncegate.Conflict, match="never overwrites"):
        gate.executions.download_files(done.id[-8:], tmp_path)
    assert not os.path.lexists(tmp_path / "elsewhere")
