"""One home with something in every state, and every use case as an act upon it."""

import asyncio
from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

from oncegate.adapters.keyring import PepperKeyring
from oncegate.adapters.limiter.memory import MemoryLimiter
from oncegate.domain import filters
from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.grants import Role
from oncegate.domain.access.host_replies import RequestFingerprint, StoredResponse
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.pools import Pool
from oncegate.domain.jobs.receivers import AlertReceiver, Webhook
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.jobs.staged_applies import JobFile, StagedApply, StagedChanges
from oncegate.domain.jobs.targets import OnDevice
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.idempotency import TriggerRequest, key_digest
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.access import audit, authentication, host_replies, tokens
from oncegate.usecases.alerts import deliveries
from oncegate.usecases.jobs import applying, boots, jobs, receivers, schedules
from oncegate.usecases.people import logins, users
from oncegate.usecases.runs import evidence, executions, timers, triggers
from oncegate.usecases.upkeep import clock_steps, keys, monitoring, recovery, retention
from oncegate.usecases.workers import attempts, backlogs, device_claims, devices, relaying, workers
from tests.faults import (
    acts_fan_outs,
    acts_hooks,
    acts_people,
    acts_queueing,
    acts_service,
    acts_signing_in,
    acts_trusts,
    acts_workers,
    acts_workflows,
)
from tests.support.driver import HERE, WORKER, Broker, Driver, Notifier, definition, report_on
from tests.support.logins import PASSWORD

HOUR, KEY = timedelta(hours=1), key_digest("a-new-key")
HOOKS = [Webhook(Secret("https://hooks.invalid"), "HOOK_SECRET")]
OWN = [AlertReceiver(Secret("json://alerts.invalid"))]


class World(Driver):
    def __init__(self, runtime, clock):
        super().__init__(runtime)
        self.store, self.keyring, self.calendar = runtime.store, runtime.keyring, runtime.calendar
        self.job("backup")
        device, self.till_secret = self.device()
        self.till = self.read(authentication.admit_device, self.till_secret, device.id, HERE)[0]
        self.attach(self.finish(self.running("backup"), printed=b"old"), b"old evidence")
        monitoring.check_disk(self.store, (), "retired", 0)
        clock.advance("315d")
        self.token("expiring")
        clock.advance("85d")

        self.job(
            overlap=Overlap.QUEUE, notify=HOOKS + OWN, share_output=True, warn_after=HOUR / 7200
        )
        self.job("photo", target=OnDevice(), notify=HOOKS)
        self.job("tick", schedule="* * * * *", notify=OWN, expect_success_within=HOUR / 3600)
        monitoring.check_successes(self.store, self.calendar)
        self.overdue = self.running("backup")
        clock.advance("1m")
        self.ended = self.finish(self.running(), printed=b"done")
        [self.delivery] = self.write(deliveries.take_due, 1)
        self.finish(self.running())
        self.held = self.tell(self.running(), printed=b"so far")
        self.queued, self.due = self.run(), self.run("backup")
        self.run("photo")
        self.on_till = self.write(
            device_claims.claim, self.till, self.policy, key_digest("claim-0001")
        )
        self.run("photo")
        self.evidence = self.attach(self.ended, b"evidence").evidence

        self.issued = self.rotate(self.token().token.key_id, HOUR)
        self.ci, self.key_id = self.admit(self.issued.secret), self.issued.token.key_id
        self.archive = self.service("archive", scopes=["evidence:read"])
        self.prometheus = self.service("prometheus", scopes=["metrics:read"])
        self.write(workers.report, WORKER, "1.0", 8)
        self.job("welcome", schedule="@reboot")
        clock.advance("1h")
        self.job("ahead", schedule="@daily")
        clock.now -= HOUR
        self.apply(definition("one"), definition("two"), source="large.toml")
        self.apply(definition("three"), source="abandoned.toml")
        self.staged = self.write(self.abandon_an_apply)
        self.job("pooled", pool="db")
        self.write(lambda tx: tx.pools.add(Pool("default", "db", "jobs.toml", 1)))
        self.write(lambda tx: tx.pools.add(Pool("default", "old", "old.toml", 1)))
        self.own = self.trigger(self.ci).execution
        self.turn = self.begin(key_digest("reply-0001"))

        hashed = users.hash_password(runtime.passwords, Secret(PASSWORD))
        user = self.write(users.create, self.local_caller, "ada", Role.ADMIN, ["tokens:*"], hashed)
        self.cookie = self.session(user)
        self.ada = self.read(authentication.admit_admin, self.cookie, HERE)
        buyer = self.write(users.create, self.local_caller, "bo", Role.BUYER, [], hashed)
        self.tia = acts_signing_in.Enrolled(self, hashed)
        self.bound = self.device(DeviceKind.PAIRED)[0]
        self.access = self.access_token(self.bound, buyer)
        free, secret = self.device(DeviceKind.PAIRED)
        self.device_login = logins.DeviceLogin(free.id, secret, "1.0")
        self.disabled = self.device()[0]
        self.write(devices.disable, self.local_caller, self.disabled.id)
        acts_people.furnish(self)
        acts_workflows.furnish(self)
        acts_trusts.furnish(self)
        acts_hooks.furnish(self)
        acts_workers.furnish(self)
        acts_fan_outs.furnish(self)
        acts_queueing.furnish(self)

    def attach(self, execution, data):
        draft = self.runtime.blobs.draft()
        try:
            evidence.append(draft, data)
            whose = self.runtime.store, self.runtime.blobs, self.till
            return evidence.attach(*whose, execution.id, draft, "a.txt")
        finally:
            draft.discard()

    def begin(self, key):
        question = RequestFingerprint.of(self.ci, "POST", "/orders", key, (), b"")
        return self.write(
            host_replies.begin, self.ci, self.keyring, self.policy, question, "run", False
        )

    def log_in(self, use_case, name, *details):
        verifier = replace(self.runtime.verifier, throttle=MemoryLimiter(10))
        return asyncio.run(use_case(verifier, name, *details))

    def report(self, outcome, free=0):
        news = report_on(self.held, NewOutput.of(b" more"), outcome, self.held.output_size)
        return self.check_in(news, free=free)

    def prune_in_batches(self):
        with patch.object(applying, "BATCH", 1):
            self.runtime.apply("large.toml", JobFile([]), prune=True)

    def abandon_an_apply(self, tx):
        staged = StagedApply("staged-1", "default", "abandoned.toml", "olive", tx.now)
        tx.staged_applies.add(staged, tx.staged_applies.seal(staged, StagedChanges((), ("three",))))
        return staged

    def add_pepper(self):
        peppers = (
            (self.runtime.home / "peppers").read_text(),
            "a second test pepper, of enough length",
        )
        keyring = PepperKeyring(lambda: [Secret(pepper.strip()) for pepper in peppers])
        with closing(type(self.store)(self.store.path, keyring, self.runtime.now)) as store:
            keys.rotate(store, keyring, self.local_caller)


READS = {
    **acts_service.READS,
    "admit a service": lambda w: w.admit(w.issued.secret),
    "admit an admin": lambda w: w.read(authentication.admit_admin, w.cookie, HERE),
    "admit a device": lambda w: w.read(
        authentication.admit_device, w.till_secret, w.till.device_id, HERE
    ),
    "admit a buyer": lambda w: w.read(authentication.admit_device, w.access, None, HERE),
    "list tokens": lambda w: w.read(tokens.page, w.ada, Paging(size=1)),
    "see what ends with a token": lambda w: w.read(tokens.ending_with, w.ada, [w.issued.token]),
    "find a token's heir": lambda w: w.read(tokens.heir, w.ada, w.issued.token.predecessor),
    "list users": lambda w: w.read(users.page, w.local_caller, EVERYTHING),
    "list devices": lambda w: w.read(devices.page, w.ada, EVERYTHING),
    "list events": lambda w: w.read(
        audit.page, w.ada, Paging(count_limit=0), filters.Audit(job="report", target="report")
    ),
    "list jobs": lambda w: w.read(jobs.page, w.ci, EVERYTHING),
    "search jobs": lambda w: w.read(jobs.page, w.ada, EVERYTHING, filters.Jobs("rep")),
    "offer jobs": lambda w: w.read(jobs.first, w.ada, 2),
    "name jobs": lambda w: w.read(jobs.names, w.ada),
    "review groups": lambda w: w.read(jobs.review_groups, w.ada, ["finanse"]),
    "offer groups": lambda w: w.read(jobs.first_groups, w.ada, 2),
    "show a job": lambda w: w.read(jobs.show, w.ada, "report"),
    "show a granted job": lambda w: w.read(jobs.show_granted, w.ci, "report"),
    "list executions": lambda w: w.read(
        executions.page, w.ada, EVERYTHING, filters.Executions(job="report")
    ),
    "show an execution": lambda w: w.detail(w.ended),
    "read the first part of output": lambda w: w.read(
        executions.output_part, w.ada, w.held.id, 0, 2, False
    ),
    "read an earlier part of output": lambda w: w.read(
        executions.output_part, w.ada, w.held.id, 4, 2, True
    ),
    "follow output": lambda w: w.read(executions.excerpt, w.ada, w.held.id),
    "report": lambda w: w.read(executions.report, w.ci, w.ended.id),
    "check ownership": lambda w: w.read(executions.require_own, w.ci, w.own.id),
    "search output": lambda w: w.read(
        executions.page, w.ada, EVERYTHING, filters.Executions(grep="old")
    ),
    "permit evidence": lambda w: w.read(evidence.permit, w.till, w.on_till.id),
    "show evidence": lambda w: w.read(evidence.with_device_name, w.ada, w.evidence.id),
    "count": lambda w: w.read(jobs.figures, w.prometheus),
    "list needed peppers": lambda w: w.read(keys.needed),
    "look for work": lambda w: w.read(backlogs.seconds_until_due, WORKER),
    "look for a device's work": lambda w: w.read(device_claims.worth_claiming, w.till, KEY),
    "look for timers": lambda w: w.read(timers.seconds_until_due),
    "show the overview": lambda w: w.read(w.runtime.overview, w.ada),
    "look for unserved work": lambda w: w.read(workers.unserved),
    "look for abandoned staged applies": lambda w: w.read(applying.abandoned),
    "claim again on a device": lambda w: w.write(
        device_claims.claim, w.till, w.policy, key_digest("claim-0001")
    ),
    "look for slots": lambda w: w.read(schedules.seconds_until_due),
    "look for deliveries": lambda w: w.read(deliveries.seconds_until_due),
    "check for unserved work": lambda w: monitoring.check_unserved(w.store, OWN, {}),
    "look before a heartbeat": lambda w: w.read(monitoring.schedules_fire),
    "send samples": lambda w: receivers.try_job(w.store, Notifier(), w.local_caller, "report"),
    "look for lanes": lambda w: w.read(relaying.lanes, w.policy),
}

WRITES = {
    **acts_service.WRITES,
    "create a token under a key": lambda w: w.write(
        tokens.create, w.ada, w.keyring, w.policy, "ci", tokens.TokenSpec(["metrics:read"]), KEY
    ),
    "update a token": lambda w: w.amend(w.key_id, jobs=["report"]),
    "rotate": lambda w: w.write(tokens.exchange, w.ada, w.keyring, w.key_id, None),
    "rotate with an overlap": lambda w: w.rotate(w.key_id, HOUR),
    "revoke a leak": lambda w: w.write(
        tokens.revoke_leaked, w.local_caller, w.keyring, w.issued.secret
    ),
    "revoke an account": lambda w: w.write(tokens.revoke_account, w.local_caller, "ci"),
    "note a use": lambda w: w.write(authentication.record_token_use, w.key_id),
    "note a sighting": lambda w: w.write(authentication.record_device_use, w.till.device_id),
    "create a user": lambda w: w.user("cy"),
    "disable a user": lambda w: w.write(users.set_enabled, w.local_caller, "ada", False),
    "disable an issuer": lambda w: w.write(users.disable, w.local_caller, "ada", True),
    "set permissions": lambda w: w.write(users.set_permissions, w.local_caller, "ada", []),
    "change a password": lambda w: w.log_in(
        logins.change_password, w.ada, Secret(PASSWORD), Secret("another test password")
    ),
    "log out": lambda w: w.write(logins.logout, w.ada),
    "enable a device": lambda w: w.write(devices.enable, w.local_caller, w.disabled.id),
    "disable a device": lambda w: w.write(devices.disable, w.local_caller, w.bound.id),
    "unbind a device": lambda w: w.write(devices.unbind, w.local_caller, w.bound.id),
    "revoke a busy device": lambda w: w.write(devices.revoke, w.ada, w.till.device_id),
    "apply": lambda w: w.apply(definition(), definition("new"), definition("backup"), prune=True),
    "disable a job": lambda w: w.switch(False, "tick", by=w.ada),
    "trigger": lambda w: w.trigger(w.ci, key="a-new-key"),
    "trigger on a loop": lambda w: asyncio.run(
        w.runtime.start_async(triggers.trigger, w.ci, TriggerRequest.of("report", {}, KEY))
    ),
    "rerun": lambda w: w.write(triggers.rerun, w.ada, w.policy, w.ended.id, "a-new-key"),
    "cancel one that runs": lambda w: w.cancel(w.held, by=w.ada),
    "cancel one's own": lambda w: w.write(executions.cancel_own, w.ci, w.own.id),
    "fire": lambda w: w.write(schedules.fire_due, w.calendar),
    "heartbeat with output": lambda w: w.report(None),
    "finish, and claim the next": lambda w: w.report(Outcome(Status.FAILED), free=8),
    "claim by message": lambda w: w.write(attempts.claim, Claimant("worker-2"), w.policy, w.due.id),
    "send messages": lambda w: relaying.top_up(w.store, Broker(), w.policy, "worker"),
    "report a worker": lambda w: w.write(workers.report, Claimant("worker-2"), "1.0", 8),
    "let a worker leave": lambda w: w.write(workers.leave, WORKER.name),
    "boot": lambda w: boots.fire(w.store, replace(WORKER, machine="app-1"), "boot-1"),
    "extend leases": lambda w: clock_steps.extend_leases(w.store, w.policy, HOUR),
    "rewind": lambda w: clock_steps.rewind(w.store, w.calendar, w.policy),
    "prune in batches": lambda w: w.prune_in_batches(),
    "finish a staged apply": lambda w: applying.resume(w.store, w.calendar, w.staged),
    "start in a pool": lambda w: w.run("pooled", key="a-new-key"),
    "expire": lambda w: w.expire(),
    "claim on a device": lambda w: w.write(device_claims.claim, w.till, w.policy, KEY),
    "report from a device": lambda w: w.write(
        device_claims.report, w.till, w.policy, w.on_till.id, 1, Status.SUCCESS, "done"
    ),
    "attach evidence": lambda w: w.attach(w.on_till, b"new evidence"),
    "take deliveries": lambda w: w.write(deliveries.take_due, 8),
    "deliver": lambda w: deliveries.deliver(w.store, Notifier(), *w.delivery),
    "check for slow runs": lambda w: monitoring.check_slow(w.store),
    "check for overdue successes": lambda w: monitoring.check_successes(w.store, w.calendar),
    "check the disk": lambda w: monitoring.check_disk(w.store, OWN, "app-1", 0),
    "check the tokens": lambda w: monitoring.check_tokens(w.store, OWN),
    "forget conditions": lambda w: w.write(monitoring.purge, w.policy),
    "begin a reply": lambda w: w.begin(KEY),
    "finish a reply": lambda w: w.write(
        host_replies.finish, w.keyring, w.policy, w.turn, StoredResponse(200, (), b"ok")
    ),
    "fail a reply": lambda w: w.write(host_replies.fail, w.policy, w.turn),
    "renew a reply": lambda w: w.write(host_replies.renew, w.policy, [w.turn]),
    "heartbeat from a device": lambda w: w.write(
        device_claims.heartbeat, w.till, w.policy, w.on_till.id, 1
    ),
    "purge": lambda w: retention.purge(w.store, w.runtime.blobs, w.policy),
    "add a pepper": lambda w: w.add_pepper(),
}

UNKEYED = {
    "create a token": lambda w: w.token(jobs=["report"]),
    "issue a device": lambda w: w.device(jobs=["report"]),
    "ask for approval": lambda w: w.write(deliveries.announce_approval, w.queued),
    "log in": lambda w: w.log_in(logins.admin, "ada", Secret(PASSWORD), HERE),
    "log in and bind": lambda w: w.log_in(
        logins.buyer, "bo", Secret(PASSWORD), HERE, w.device_login
    ),
    "claim in a start's commit": lambda w: w.write(
        attempts.claim_next, Claimant("worker-2"), w.policy, Turns()
    ),
    "run without a key": lambda w: w.run(),
    "resume after a restore": lambda w: w.write(
        recovery.resume, w.local_caller, w.calendar, [w.held.id], w.runtime.now()
    ),
}
"""Writes that are meant to happen again each time that they are asked for."""

READS |= acts_people.READS
WRITES |= acts_people.WRITES
READS |= acts_trusts.READS
WRITES |= acts_trusts.WRITES
UNKEYED |= acts_trusts.UNKEYED
READS |= acts_queueing.READS
WRITES |= acts_queueing.WRITES
READS |= acts_signing_in.READS
WRITES |= acts_signing_in.WRITES
UNKEYED |= acts_signing_in.UNKEYED
READS |= acts_hooks.READS
WRITES |= acts_hooks.WRITES
UNKEYED |= acts_hooks.UNKEYED
READS |= acts_workflows.READS
WRITES |= acts_workflows.WRITES
READS |= acts_workers.READS
WRITES |= acts_workers.WRITES
READS |= acts_fan_outs.READS
WRITES |= acts_fan_outs.WRITES
ACTS = READS | WRITES | UNKEYED
