"""Applying folders: their files, their sources, the plan, and renames."""

import random
import shutil
from pathlib import Path

import pytest

from oncegate.domain.access.grants import Grant
from oncegate.domain.errors import Conflict, Invalid, JobNotFound
from oncegate.domain.jobs.targets import Command
from oncegate.entrypoints.bootstrap import definitions
from oncegate.usecases.access import granted_jobs
from oncegate.usecases.jobs import applying
from tests.support.driver import Driver, definition
from tests.support.flows import steps_of, work

pytestmark = pytest.mark.both_databases


def job(name, *keys, command="true"):
    return "\n".join([f"[jobs.{name}]", f"command = '{command}'", *keys, ""])


@pytest.fixture
def write(tmp_path):
    """Replace a folder's content. A keyword is a file's name, with `__` for a slash."""

    def write(folder="jobs", **files):
        shutil.rmtree(top := tmp_path / folder, ignore_errors=True)
        top.mkdir(parents=True)
        for name, text in files.items():
            (file := top / f"{name.replace('__', '/')}.toml").parent.mkdir(exist_ok=True)
            file.write_text(text)
        return top

    return write


def actions(changes):
    return {each.name: each.action for each in changes if each.action != "unchanged"}


def names(gate):
    return [each.job_name for each in gate.jobs.list()]


def test_a_folder_is_one_source_whose_files_keep_their_defaults(gate, write):
    flow = "[jobs.flow]\nsteps.one = { job = 'z' }\n"
    files = {
        "a": flow,
        "pools": "[pools]\ndb = 1",
        "sub__z": "[defaults]\npool = 'db'\n" + job("z"),
    }
    folder = write(**files, gone=job("gone"))
    gate.jobs.apply(folder)
    z = gate.jobs.show("z")
    assert (z.source, z.pool, z.target["cwd"]) == ("jobs", "db", str(folder / "sub"))
    assert gate.jobs.show("gone").pool is None
    write(**files | {"a": "[jobs]", "b": flow})
    assert actions(gate.jobs.apply(folder, prune=True)) == {"gone": "pruned"}


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (job("b", "retrys = 1"), r"z\.toml, job 'b', key 'retrys'"),
        (job("b", "at = 2001-01-01T00:00:00"), r"z\.toml: Job 'b', key 'at'"),
        (job("b", "pool = 'none'"), r"z\.toml: The job 'b' names the unknown pool"),
        ("[jobs.b]\nsteps.s = { job = 'none' }", r"z\.toml: Job 'b', step 's'"),
        (job("a"), r"z\.toml, job 'a': It is also defined in .*a\.toml"),
        ("", r"z\.toml: The file has no"),
        ("source = 'y'\n[jobs]", r"z\.toml, key 'source'"),
        (job("b", "renamed_from = 'x'") + job("c", "renamed_from = 'x'"), "'c', key 'renamed_"),
    ],
)
def test_one_mistake_changes_nothing(gate, write, text, says):
    with pytest.raises(Invalid, match=says):
        gate.jobs.apply(write(a="source = 'x'\n" + job("a"), z=text))
    assert names(gate) == []


def test_loops_hidden_folders_and_backups_are_passed_over(gate, write, tmp_path):
    folder = write(a=job("a"), sub__b=job("b"), **{".git__c": "junk", "#a": "junk"})
    (folder / "a.toml~").write_text("junk")
    (tmp_path / "beside.toml").write_text("junk")
    links = {"sub/up": "..", "out": "..", "self": "self", ".#a.toml": "none", "again": "sub"}
    for link, target in links.items():
        (folder / link).symlink_to(target)
    assert [each.name for each in gate.jobs.check(folder)] == ["a", "b"]
    (folder / "c.toml").symlink_to("missing")
    with pytest.raises(Invalid, match=r"c\.toml cannot be read"):
        gate.jobs.check(folder)


def test_a_wrong_or_empty_path_prunes_nothing(gate, write, tmp_path):
    folder = write(a=job("a"), b=job("b"))
    gate.jobs.apply(folder, source="shop")
    wrong = {
        "": "is empty",
        write("empty"): "has no",
        tmp_path / "missing": "cannot be read",
        write("other", c=job("c")): "would prune every job",
        folder / "a.toml": "only a part",
    }
    for path, says in wrong.items():
        with pytest.raises((Invalid, Conflict), match=says):
            gate.jobs.apply(path, source="shop", prune=True)
    assert names(gate) == ["a", "b"]
    gate.jobs.apply(write("last", none="[jobs]") / "none.toml", source="shop", prune=True)
    assert names(gate) == []


def test_a_source_moves_into_a_subfolder_that_has_all_its_jobs(gate, write):
    gate.jobs.apply(write(a=job("a"), b=job("b")), source="shop")
    inner = write(inner__a=job("a"), inner__b=job("b")) / "inner"
    gate.jobs.apply(inner, source="shop", prune=True)
    (inner / "b.toml").unlink()
    assert actions(gate.jobs.apply(inner, source="shop", prune=True)) == {"b": "pruned"}


def test_two_paths_share_a_source_only_if_it_is_named_or_one_is_gone(gate, write):
    shop = write("shop", jobs=job("a")) / "jobs.toml"
    gate.jobs.apply(shop)
    with pytest.raises(Conflict, match=r"shop/jobs\.toml, which still exists.*--source"):
        gate.jobs.apply(write("blog", jobs=job("b")) / "jobs.toml", prune=True)
    gate.jobs.apply(write("blog", jobs="source = 'blog'\n" + job("b")) / "jobs.toml", prune=True)
    shop.unlink()
    gate.jobs.apply(write("moved", jobs=job("a")) / "jobs.toml", prune=True)
    assert [gate.jobs.show(name).source for name in "ab"] == ["jobs.toml", "blog"]


def test_a_folder_takes_over_only_what_was_applied_from_inside_it(gate, write):
    files = {"a": job("a"), "pools": "[pools]\ndb = 1\n[jobs]"}
    for file in [*write(**files).iterdir(), write("outside", b=job("b")) / "b.toml"]:
        gate.jobs.apply(file)
    with pytest.raises(Conflict, match=r"'b' is defined by b\.toml"):
        gate.jobs.apply(write(**files, b=job("b")))
    folder = write(**files, b=job("b", "renamed_from = 'b'"))
    planned = gate.jobs.apply(folder, dry_run=True)
    assert actions(planned) == {"b": "updated", "a.toml": "merged", "pools.toml": "merged"}
    assert gate.jobs.apply(folder) == planned
    assert {gate.jobs.show(name).source for name in "ab"} == {"jobs"}


def test_a_job_that_a_workflow_uses_is_neither_pruned_nor_renamed(gate, write):
    gate.jobs.apply(write(a=job("a")))
    gate.jobs.apply(write("flows", f="[jobs.flow]\nsteps.one = { job = 'a' }"))
    for text in "[jobs]", job("b", "renamed_from = 'a'"):
        with pytest.raises(Conflict, match="while the workflow 'flow' of flows uses it"):
            gate.jobs.apply(write(a=text), prune=True)


def test_the_plan_and_the_audit_log_show_values_and_rights_but_no_secret(gate, write, tmp_path):
    def version(stage):
        keys = f"env.KEY = 'key-of-{stage}'", f"group = '{stage}'", f"stdin = 'in-{stage}'"
        return write(a=job("a", *keys, command=f"deploy {stage} pg://u:pass-{stage}@db"))

    gate.jobs.apply(version("staging"))
    for stage in "staging", "production":
        gate.tokens.create(stage, scopes="jobs:trigger", groups=stage)
    [change] = gate.jobs.apply(version("production"))
    assert {each.key: (each.old, each.new) for each in change.differences} == {
        "command": ("deploy staging pg://u:********@db", "deploy production pg://u:********@db"),
        "env.KEY": ("********", "********"),
        "stdin": ("********", "********"),
        "group": ("staging", "production"),
    }
    assert (change.gains, change.losses) == (["token production"], ["token staging"])
    past = gate.jobs.history("a")[0]
    assert (past.differences, past.gains) == (change.differences, change.gains)
    [event] = gate.audit.list(action="job.update")
    assert event.after["differences"] == [each.model_dump() for each in change.differences]
    assert not any(b"deploy staging" in file.read_bytes() for file in tmp_path.rglob("*.db*"))


@pytest.fixture
def granted(gate, write):
    """Grant the job `tidy` to each kind of credential. Gives a function that reads the grants."""
    gate.jobs.apply(write(a=job("tidy", "schedule = '@daily'")))
    gate.tokens.create("ci", scopes="jobs:trigger", jobs="tidy")
    gate.users.create("olga", role="operator", password="a long passphrase 1", jobs="tidy")
    gate.devices.issue("phone", jobs="tidy")
    workload = {"issuer": "https://id.example.com", "claims": {"sub": "repo"}}
    gate.trusts.create("pipeline", scopes="jobs:trigger", jobs="tidy", **workload)
    parts = gate.tokens, gate.users, gate.devices, gate.trusts
    return lambda: [name for part in parts for each in part.list() for name in each.jobs]


def test_a_rename_keeps_the_job_and_the_older_commit_undoes_it(gate, write, granted):
    old, waiting = gate.jobs.show("tidy"), gate.trigger("tidy", key="the-same-key")
    folder = write(a=job("clean", "schedule = '@daily'", "renamed_from = 'tidy'"))
    [change] = gate.jobs.apply(folder, prune=True)
    assert (change.action, change.gains, change.losses, change.cancels) == ("renamed", [], [], 0)
    new = gate.jobs.show("clean")
    assert (new.id, new.next_fire_time, granted()) == (old.id, old.next_fire_time, ["clean"] * 4)
    again = gate.trigger("clean", key="the-same-key")
    assert (again.id, again.job_name, again.status) == (waiting.id, "clean", "ACCEPTED")
    assert [each.action for each in gate.jobs.history("clean")] == ["job.update", "job.create"]
    gate.jobs.apply(write(a=job("tidy", "schedule = '@daily'")), prune=True)
    assert (names(gate), gate.jobs.show("tidy").id, granted()) == (["tidy"], old.id, ["tidy"] * 4)


@pytest.mark.parametrize("keeps", [False, True])
def test_a_pruned_name_in_another_source_is_a_new_job(gate, write, granted, keeps):
    old = gate.jobs.show("tidy").id
    gate.jobs.apply(write(a="[jobs]"), prune=True)
    [change] = gate.jobs.apply(write("other", b=job("tidy", "renamed_from = 'tidy'" * keeps)))
    assert (gate.jobs.show("tidy").id == old, len(change.gains)) == (keeps, 3 * keeps)
    assert granted() == ["tidy" if keeps else f"tidy~{old}"] * 4
    assert len(gate.access.who("tidy")) == 3 * keeps


@pytest.mark.parametrize("batch", [2, 100])
def test_an_apply_does_what_its_plan_said_and_then_nothing(gate, write, monkeypatch, batch):
    monkeypatch.setattr(applying, "BATCH", batch)
    chance, pool = random.Random(batch), [f"j{n}" for n in range(7)]

    def stored():
        return {name: gate.jobs.show(name) for name in names(gate)}

    for _ in range(25):
        wanted = {name: chance.randrange(2) for name in chance.sample(pool, chance.randint(1, 5))}
        heir, old = chance.choice(list(wanted)), chance.choice(pool)
        files = {"a": "[jobs]\n", "b": "[jobs]\n"}
        for name, retries in wanted.items():
            rename = f"renamed_from = '{old}'" * (name == heir)
            files[chance.choice("ab")] += job(name, f"retries = {retries}", rename)
        folder, prune, before = write(**files), chance.random() < 0.7, stored()
        plan = gate.jobs.apply(folder, prune=prune, dry_run=True)
        assert (stored(), gate.jobs.apply(folder, prune=prune)) == (before, plan)
        after, untouched = stored(), dict(before)
        for change in plan:
            if change.action == "created":
                assert after.pop(change.name).id not in {each.id for each in before.values()}
                continue
            said = {each.key: (each.old, each.new) for each in change.differences}
            was = untouched.pop(said.pop("name", [change.name])[0])
            if change.action != "pruned":
                now = after.pop(change.name)
                edit = {"retries": (was.retries, now.retries)} if was.retries != now.retries else {}
                assert (now.id, said) == (was.id, edit)
        assert after == untouched
        assert wanted.items() <= {name: each.retries for name, each in stored().items()}.items()
        assert actions(gate.jobs.apply(folder, prune=prune)) == {}


def test_an_unknown_job_has_no_history(gate):
    with pytest.raises(JobNotFound):
        gate.jobs.history("none")


def test_a_configured_grant_follows_a_rename_and_not_the_name(gate, runtime, write):
    gate.jobs.apply(write(a=job("a")))
    gate.jobs.apply(write(a=job("b", "renamed_from = 'a'") + job("a")))

    def present(name):
        grant = Grant.of([name], [])
        return runtime.store.read(granted_jobs.with_present_names, "default", grant).jobs

    assert (present("a"), present(str(gate.jobs.show("a").id))) == ({"b"}, {"a"})


def test_an_imported_crontab_can_be_placed_on_a_worker(gate, write):
    imported = gate.jobs.import_crontab("@daily a\n@hourly b", timezone="UTC", runs_on="web-1")
    gate.jobs.apply(write(cron=imported.toml))
    assert [gate.jobs.show(name).runs_on for name in "ab"] == [["web-1"]] * 2


def test_a_temporary_cwd_is_remarked_on_unless_the_home_is_temporary_too():
    checked_out = definition(target=Command("true", "/tmp/checkout/jobs"))
    [remark] = definitions.temporary_cwd(checked_out, Path("/var/lib/oncegate"))
    assert "temporary folder" in remark
    assert definitions.temporary_cwd(checked_out, Path("/tmp/trial")) == []


def test_a_running_workflow_keeps_its_steps_job_through_a_rename(gate, runtime, write):
    flow = "[jobs.flow]\nsteps.one.job = 'a'\nsteps.two = { job = 'a', after = ['one'] }\n"
    gate.jobs.apply(write(a=job("a") + flow))
    driver, workflow = Driver(runtime), gate.trigger("flow")
    gate.jobs.apply(write(a=job("b", "renamed_from = 'a'") + job("a") + flow.replace("'a'", "'b'")))
    assert work(driver) == ["one", "two"]
    assert {each.job_name for each in steps_of(driver, workflow).values()} == {"b"}


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        (
            "params = { a = {}, b = {} }",
            "params = { b = {}, a = {} }",
            ["params", [*"ab"], [*"ba"]],
        ),
        ("", "params.a = {}", ["params.a", None, {}]),
        ("", "params.token.default = 'hunter2'", ["params.token.default", None, "********"]),
        ("", "env.A.secret_env = 'B'", ["env.A.secret_env", None, "B"]),
        ("cwd = '/'\nruns_on = 'web'", "cwd = '/'", ["runs_on", ["web"], []]),
        ("", "timeout = 'none'", ["timeout", "1h", None]),
    ],
)
def test_a_difference_is_named_as_in_the_file(gate, write, old, new, difference):
    gate.jobs.apply(write(a=job("a", old)))
    [change] = gate.jobs.apply(write(a=job("a", new)))
    assert [[each.key, each.old, each.new] for each in change.differences] == [difference]


def test_the_plan_shows_that_a_remote_worker_uses_its_own_folder(gate, write):
    gate.jobs.apply(folder := write(a=job("a")))
    [change] = gate.jobs.apply(write(a=job("a", "runs_on = 'web'")))
    assert {each.key: each.new for each in change.differences} == {
        "cwd": f"{folder}, or a remote worker's own folder",
        "runs_on": ["web"],
    }
