"""Random histories, run on the real use cases and SQLite beside the model, which must agree."""

import asyncio
import shutil
import tempfile
from datetime import timedelta
from functools import partial
from itertools import filterfalse
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.domain import filters
from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.grants import Role
from oncegate.domain.errors import OncegateError
from oncegate.domain.jobs.approvals import Approval, Verdict
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.entrypoints.runtime import Runtime, Setup
from oncegate.usecases.access import authentication
from oncegate.usecases.people import logins, users
from oncegate.usecases.runs import approvals, executions, timers, triggers
from oncegate.usecases.workers import backlogs, device_claims, devices
from tests.faults import model
from tests.faults.failing import Saboteur
from tests.support.clock import HeldClock
from tests.support.driver import HERE, WORKER, Driver
from tests.support.logins import PASSWORD

USERS = {"ada": Role.ADMIN, "sam": Role.OPERATOR, "bo": Role.BUYER, "cy": Role.BUYER}
SECOND = timedelta(seconds=1)
APPROVAL = Approval(("team:sre",), model.APPROVAL_LIFE * SECOND)

jobs = st.sampled_from(list(model.RETRIES))
people = st.sampled_from(["sam", "ada"])
recent = st.integers(0, 2)


def pick(things, back):
    """One of the latest, where most is still happening."""
    return list(things)[-1 - back % len(things)]


def answer(call, *args, **kwargs):
    """The result, or the code of the refusal."""
    try:
        return call(*args, **kwargs)
    except OncegateError as refusal:
        return refusal.code


class Gatekeeping(RuleBasedStateMachine):
    def __init__(self, fresh_home, folder):
        super().__init__()
        self.model, self.clock = model.Model(), HeldClock()
        home = shutil.copytree(fresh_home, Path(tempfile.mkdtemp(dir=folder), "home"))
        self.setup = Setup(home, environ={}, clock=self.clock, bcrypt_cost=4)
        self.driver = Driver(Runtime(self.setup).open())
        # From each thing in the model to its counterpart in the product.
        self.tokens, self.sessions, self.access_tokens, self.runs, self.attempts = (
            {},
            {},
            {},
            {},
            [],
        )
        for job in model.RETRIES:
            self.define(job)
        self.jobs = [self.driver.stored_job(job) for job in model.RETRIES]
        self.hashed = self.driver.runtime.passwords.hash(Secret(PASSWORD))
        for name, role in USERS.items():
            granted = [model.GUARDED] if role.takes_grant else []
            spec = users.UserSpec(jobs=granted, teams=["sre"] if role.uses_console else [])
            can = ["tokens:*"] if role is Role.ADMIN else []
            self.operate(users.create, name, role, can, self.hashed, spec)
        self.people = {}
        self.device, self.device_secret = self.driver.device(DeviceKind.PAIRED)
        for name in "ada", "sam", "bo":
            self.log_in(name)
        self.issue("ci", by_ada=True)
        for job in model.RETRIES:
            self.trigger(0, job, "order-0001", 1)
        self.trigger(0, model.QUEUED, "order-0002", 1)
        self.claim_on_a_worker()
        self.claim_on_the_device()

    def teardown(self):
        self.driver.runtime.close()

    def operate(self, use_case, *args):
        self.driver.write(use_case, self.driver.local_caller, *args)

    def define(self, job):
        special = {
            model.QUEUED: {"overlap": Overlap.QUEUE},
            model.ON_DEVICE: {"target": OnDevice(), "lease": model.LEASE * SECOND, "timeout": None},
            model.GUARDED: {"approval": APPROVAL if self.model.needs_approval else None},
        }
        rules = {"params": (Param("n", ParamType.INTEGER),), "retries": model.RETRIES[job]}
        self.driver.job(
            job, **rules, idempotency_ttl=model.KEY_LIFE * SECOND, **special.get(job, {})
        )

    def session_of(self, name):
        """The person's latest session, which may have ended."""
        return [each for each in self.people if each.owner == name][-1]

    def issuer(self, by_ada):
        """Ada if she is signed in, and otherwise a command; with the names that this records."""
        session = self.session_of("ada")
        if by_ada and self.model.works(session):
            return self.people[session], {"ada"}
        return None, set()

    @rule(account=st.sampled_from(["ci", "billing"]), by_ada=st.booleans())
    def issue(self, account, by_ada=False):
        by, names = self.issuer(by_ada)
        issued = self.driver.token(account, by, lifetime=model.TOKEN_LIFE * SECOND)
        self.tokens[self.model.issue(account, names)] = issued, self.driver.admit(issued.secret)

    @rule(
        which=recent,
        overlap=st.sampled_from([model.HOUR, 0, 48 * model.HOUR]),
        by_ada=st.booleans(),
    )
    def rotate(self, which, overlap, by_ada):
        old, (by, names) = pick(self.tokens, which), self.issuer(by_ada)
        real = answer(
            self.driver.rotate, self.tokens[old][1].key_id, overlap * SECOND or None, by=by
        )
        if new := self.model.rotate(old, overlap, names):
            self.tokens[new] = real, self.driver.admit(real.secret)
        else:
            assert real == "conflict"

    @rule(which=recent)
    def revoke_and_reissue(self, which):
        token = pick(self.tokens, which)
        self.model.revoke(token)
        self.driver.revoke(self.tokens[token][1].key_id)
        self.issue(token.owner)

    @rule(name=st.sampled_from(list(USERS)))
    def log_in(self, name):
        verifier = replace(self.driver.runtime.verifier, throttle=MemoryLimiter(10))

        def log_in(use_case, *more):
            return answer(asyncio.run, use_case(verifier, name, Secret(PASSWORD), HERE, *more))

        if USERS[name].uses_console:
            real, expected, kept = (
                log_in(logins.admin),
                self.model.log_in(name),
                self.sessions,
            )
        else:
            real = log_in(logins.buyer, logins.DeviceLogin(self.device.id, self.device_secret, "1"))
            expected, kept = self.model.log_in_on_device(name), self.access_tokens
        assert (real == "invalid_credentials") == (expected is None)
        if expected:
            kept[expected] = real.secret
        if expected and USERS[name].uses_console:
            self.people[expected] = self.driver.read(authentication.admit_admin, real.secret, HERE)

    @rule(
        role=st.sampled_from([Role.OPERATOR, Role.VIEWER]),
        granted=st.sampled_from([(model.GUARDED,), None, ("report",)]),
        approver=st.sampled_from([True, False]),
    )
    def change_access(self, role, granted, approver):
        self.model.people["sam"] = model.Person(role, granted, approver)
        teams = ["sre"] if approver else []
        spec = users.UserSpec(role, jobs=granted, all_jobs=granted is None, teams=teams)
        self.operate(users.update, "sam", spec)

    @rule()
    def add_or_remove_the_approval(self):
        self.model.needs_approval = not self.model.needs_approval
        self.define(model.GUARDED)
        self.trigger(0, model.GUARDED, f"edit-{len(self.runs):04}", 1)

    @rule(name=people, which=recent, verdict=st.sampled_from(Verdict))
    def decide(self, name, which, verdict):
        session = self.session_of(name)
        run = pick([each for each in self.runs if each.job == model.GUARDED], which)
        caller, execution = self.people[session], self.runs[run]
        real = answer(self.driver.write, approvals.decide, caller, execution.id, verdict)
        expected = self.model.decide(session, run, verdict is Verdict.APPROVE)
        assert (real if isinstance(real, str) else None) == expected

    @rule(name=people, which=recent)
    def rerun(self, name, which):
        session, run = self.session_of(name), pick(self.runs, which)
        real = answer(
            self.driver.start, triggers.rerun, self.people[session], self.runs[run].id, None
        )
        if new := self.model.rerun(session, run):
            self.runs[new] = real.execution
        else:
            assert isinstance(real, str)

    @rule(name=st.sampled_from([*USERS, "device", "report"]))
    def disable(self, name):
        self.model.disable(name)
        self.switch(name, False)

    @precondition(lambda self: self.model.disabled)
    @rule()
    def enable(self):
        for name in sorted(self.model.disabled):
            self.switch(name, True)
        self.model.disabled.clear()

    def switch(self, name, enable):
        if name in USERS:
            self.operate(users.set_enabled, name, enable)
        elif name == "device":
            self.operate(devices.enable if enable else devices.disable, self.device.id)
        else:
            self.driver.switch(enable, name)

    @rule(name=st.sampled_from(list(USERS)))
    def set_password(self, name):
        self.model.sign_out(name)
        self.operate(users.set_password, name, self.hashed)

    @rule(revoke=st.booleans(), buyer=st.sampled_from(["cy", "bo"]))
    def unbind_or_replace_the_device(self, revoke, buyer):
        self.operate(devices.revoke if revoke else devices.unbind, self.device.id)
        (self.model.replace_device if revoke else self.model.unbind)()
        if revoke:
            self.device, self.device_secret = self.driver.device(DeviceKind.PAIRED)
        self.log_in(buyer)

    @rule(
        which=recent,
        job=jobs,
        key=st.sampled_from(["order-0001", "order-0002"]),
        n=st.integers(1, 2),
    )
    def trigger(self, which, job, key, n):
        token = pick(self.tokens, which)
        # As admitted long ago, like a request that has waited ever since.
        real = answer(self.driver.trigger, self.tokens[token][1], job, key, n=n)
        expected = self.model.trigger(token, job, key, n)
        if isinstance(expected, str):
            assert real == expected
        else:
            assert real.replayed == (expected in self.runs)
            assert self.runs.setdefault(expected, real.execution).id == real.execution.id

    @rule()
    def claim_on_a_worker(self):
        real = {execution.id: execution for execution in self.driver.claim(free=100)}
        for run in filterfalse(self.model.hold_back, self.model.claimable("worker")):
            self.model.start(run, "worker")
            for earlier, _, superseded in self.attempts:
                assert earlier is not run or self.driver.finish(superseded) is None
            self.attempts.append((run, run.attempt, real.pop(self.runs[run].id)))
        assert not real

    @rule()
    def claim_on_the_device(self):
        if caller := self.signed_in():
            key = key_digest(f"claim-{len(self.attempts):04}")
            real = self.driver.write(device_claims.claim, caller, self.driver.policy, key)
            waiting = self.model.claimable("device")[:1]
            assert ([real.id] if real else []) == [self.runs[run].id for run in waiting]
            for run in waiting:
                self.model.start(run, "device")
                self.attempts.append((run, run.attempt, real))

    def signed_in(self):
        for token in filter(self.model.works, self.access_tokens):
            return self.driver.read(
                authentication.admit_device, self.access_tokens[token], None, HERE
            )[0]
        return None

    @rule(which=recent, status=st.sampled_from([Status.FAILED, Status.SUCCESS, None]))
    def finish_or_heartbeat(self, which, status):
        run, attempt, real = pick(self.attempts, which)
        held = self.model.holds(run, attempt)
        if run.job != model.ON_DEVICE:
            assert (
                bool(self.driver.finish(real, status) if status else self.driver.tell(real)) == held
            )
        elif not (caller := self.signed_in()):
            return
        elif status:
            answer(
                self.driver.write,
                device_claims.report,
                caller,
                self.driver.policy,
                real.id,
                attempt,
                status,
                "",
            )
        else:
            beat = answer(
                self.driver.write,
                device_claims.heartbeat,
                caller,
                self.driver.policy,
                real.id,
                attempt,
            )
            assert (beat != "lease_lost") == held
        if held and status:
            self.model.finish(run, status)
        elif held:
            run.lease_ends = self.model.now + model.LEASE

    @rule(which=recent)
    def cancel(self, which):
        run = pick(self.runs, which)
        answer(self.driver.cancel, self.runs[run])
        self.model.cancel(run)

    @rule(seconds=st.sampled_from([1, 29, 30, model.HOUR, 8 * model.HOUR]), noticed=st.booleans())
    def pass_time(self, seconds, noticed):
        self.model.pass_time(seconds)
        self.clock.advance(seconds * SECOND)
        self.driver.write(timers.release_due)
        for run, attempt, real in self.attempts:
            if run.status == "RUNNING" and not self.model.holds(run, attempt):
                assert self.driver.finish(real, holder=real.holder) is None
        if noticed:
            self.model.expire()
            self.driver.expire()

    @rule()
    def restart(self):
        self.driver.runtime.close()
        self.driver = Driver(Runtime(self.setup).open())

    @invariant()
    def exactly_the_right_credentials_work_and_for_exactly_as_long(self):
        read = self.driver.read
        admissions = {
            **{
                c: partial(self.driver.admit, issued.secret)
                for c, (issued, _) in self.tokens.items()
            },
            **{
                c: partial(read, authentication.admit_admin, s, HERE)
                for c, s in self.sessions.items()
            },
            **{
                c: partial(read, authentication.admit_device, s, None, HERE)
                for c, s in self.access_tokens.items()
            },
        }
        now = self.clock.now
        for credential, admit in admissions.items():
            left = credential.ends - self.model.now if self.model.works(credential) else 0
            for ahead in {0, max(left - 1, 0), left}:
                self.clock.now = now + ahead * SECOND
                assert (answer(admit) in ("invalid_token", "unauthenticated")) == (ahead == left)
        self.clock.now = now

    @invariant()
    def exactly_the_right_executions_exist(self):
        tenant, everything = self.driver.local_caller.tenant, filters.Executions()
        real = self.driver.read(
            lambda tx: tx.executions.page(tenant, None, everything, Paging(size=1000)).records
        )
        expected = {(self.runs[run].id, run.status, run.attempt) for run in self.model.runs}
        assert {(each.id, each.status, each.attempt) for each in real} == expected
        due = self.driver.read(backlogs.seconds_until_due, WORKER) == 0
        assert due == bool(self.model.claimable("worker"))

    @invariant()
    def a_person_sees_exactly_the_runs_of_their_grant(self):
        if self.model.works(session := self.session_of("sam")):
            granted = self.model.people["sam"].jobs or model.RETRIES
            page = self.driver.read(executions.page, self.people[session], EVERYTHING)
            expected = [real.id for run, real in self.runs.items() if run.job in granted]
            assert [each.id for each in page.records] == expected[::-1]


def test_the_gate_agrees_with_its_model(fresh_home, tmp_path):
    with patch("sqlite3.connect", Saboteur().connect):  # for its speed alone
        run_state_machine_as_test(
            lambda: Gatekeeping(fresh_home, tmp_path),
            settings=settings(max_examples=40, stateful_step_count=50),
        )
