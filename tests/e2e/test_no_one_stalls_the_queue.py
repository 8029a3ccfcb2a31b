"""A real server under a slow pattern, a backlog, a large job file and a clock that jumps."""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from oncegate import Gate
from tests.support import processes
from tests.support.waiting import eventually
from tests.support.working import UNTIL_GO, ended, lines

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)

STEPPED = sys.executable, str(Path(processes.__file__).with_name("stepped_clock.py"))


class Site:
    def __init__(self, folder, home, database):
        self.folder, self.home = folder, home
        self.env = {"ONCEGATE_DATABASE": database, "CLOCK_OFFSET": str(folder / "offset")}
        self.gate = Gate.open(home, database=database)
        self.other = Gate.open(home, "other", database=database)
        self.set_clock(0)

    def apply(self, text, gate=None, name="jobs.toml"):
        (self.folder / name).write_text(text)
        return (gate or self.gate).jobs.apply(self.folder / name)

    def serve(self, program=processes.PROGRAM, **settings):
        env = self.env | {f"ONCEGATE_{k.upper()}": str(v) for k, v in settings.items()}
        return processes.serve(self.home, env=env, program=program)

    def token(self, name="ci"):
        scopes = ["jobs:trigger"]
        return self.gate.tokens.create(name, scopes=scopes, groups="default", trigger_limit=10**6)

    def set_clock(self, offset):
        (self.folder / "next").write_text(str(offset))
        (self.folder / "next").replace(self.folder / "offset")


@pytest.fixture
def site(tmp_path, home, database):
    site = Site(tmp_path, home, database)
    with site.gate, site.other:
        yield site


def trigger(server, token, job, key, **params):
    headers = {"Authorization": f"Bearer {token.token}", "Idempotency-Key": f"key-{key:04}"}
    url = f"{server.url}/openapi/v1/jobs/{job}/executions"
    return httpx2.post(url, headers=headers, json={"params": params}, timeout=60, verify=False)


def test_a_slow_pattern_refuses_its_caller_and_holds_up_no_one(site):
    site.apply(f"""
        [jobs.paths]
        device = true
        params.path.pattern = '(.+/)+[a-z]+'
        params.twice.pattern = '(?!x)(\\w)\\1'
        [jobs.long]
        command = "{UNTIL_GO}"
    """)
    noisy, quiet = site.token("noisy"), site.token("quiet")
    with site.serve() as server, ThreadPoolExecutor(8) as threads:
        running = site.gate.trigger("long")
        slow = "a/" * 40 + "!"
        flood = [threads.submit(trigger, server, noisy, "paths", n, path=slow) for n in range(4)]
        eventually(lambda: any(each.done() for each in flood))
        assert trigger(server, quiet, "paths", 1, path="a/b", twice="éé").status_code == 202
        assert trigger(server, quiet, "paths", 2, twice="xx").status_code == 400
        site.gate.tokens.revoke(quiet.key_id)
        assert trigger(server, quiet, "paths", 3).status_code == 401
        answers = {(each.result().status_code, each.result().json()["detail"]) for each in flood}
        assert answers == {
            (400, "The parameter 'path' took too long to match against the job's pattern.")
        }
        (site.folder / "go").touch()
        assert ended(site.gate, running).status == "SUCCESS"


def test_another_tenants_run_takes_the_next_free_slot_whatever_waits(site):
    mark = f'echo "$ONCEGATE_JOB" >> started; {UNTIL_GO}'
    site.apply(f"[jobs.many]\ncommand = '{mark}'\n[jobs.parked]\ndevice = true")
    site.apply(f"[jobs.one]\ncommand = '{mark}'", site.other)
    for job in ["parked", "many"] * 12:
        site.gate.trigger(job)
    with site.serve(concurrency=1):
        lines(site.folder / "started")
        site.other.trigger("one")
        (site.folder / "go").touch()
        assert lines(site.folder / "started", 3)[:3] == ["many", "one", "many"]


def test_a_large_job_file_costs_no_lease_and_no_trigger(site):
    site.apply(f'[jobs.long]\ncommand = "{UNTIL_GO}"\n[jobs.parked]\ndevice = true')
    many = "".join(f'[jobs.job-{n}]\ncommand = ["true"]\n' for n in range(2000))
    token, statuses = site.token(), Counter()
    with site.serve(lease="4s") as server, ThreadPoolExecutor(1) as thread:
        running = site.gate.trigger("long")
        applying, part_way = thread.submit(site.apply, many, name="many.toml"), False
        while not applying.done():
            statuses[trigger(server, token, "parked", statuses.total()).status_code] += 1
            part_way = part_way or 2 < len(site.gate.jobs.list()) < 2002
        (site.folder / "go").touch()
        assert (len(applying.result()), set(statuses), part_way) == (2000, {202}, True)
        assert ended(site.gate, running).status == "SUCCESS"


def test_a_step_forward_starts_no_second_attempt(site):
    site.apply(f"""
        [jobs.once]
        command = "echo start >> marks; {UNTIL_GO}; echo end >> marks"
        retries = 1
        overlap = "queue"
    """)
    first, second = site.gate.trigger("once"), site.gate.trigger("once")
    with site.serve(STEPPED) as server:
        lines(site.folder / "marks")
        site.set_clock(60)
        server.wait_until(lambda: server.events("clock_stepped"))
        (site.folder / "go").touch()
        runs = [ended(site.gate, each) for each in (first, second)]
    assert [(each.status, each.retry_count) for each in runs] == [("SUCCESS", 0)] * 2
    assert lines(site.folder / "marks", 4) == ["start", "end"] * 2


def test_a_schedule_resumes_after_the_clock_was_two_days_fast(site):
    site.apply("""
        [jobs.tick]
        command = "echo $ONCEGATE_SCHEDULED_FOR >> slots"
        schedule = "* * * * * ?"
    """)

    def slots():
        return lines(site.folder / "slots")

    with site.serve(STEPPED) as server:
        before = slots()[0]
        site.set_clock(2 * 86400)
        ahead = eventually(lambda: slots()[-1][:13] > before[:10] + "T24" and slots()[-1][:10])
        eventually(lambda: server.events("clock_stepped"))
        site.set_clock(0)
        eventually(lambda: slots()[-1][:10] < ahead)
        assert server.events("times_rewound")
    assert len(slots()) == len(set(slots()))
