"""Drives a gate through its use cases, on whichever store its `Runtime` has."""

import secrets
from collections import defaultdict
from contextlib import ExitStack
from unittest.mock import patch

from oncegate.domain.access.devices import ACCESS_LIFETIME, AccessToken, DeviceKind
from oncegate.domain.access.grants import Role
from oncegate.domain.access.principals import Origin
from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.jobs.targets import Command
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.people.sessions import LIFETIME, Session
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.files import Offer
from oncegate.domain.runs.idempotency import TriggerRequest, optional_key
from oncegate.domain.runs.output import NewOutput
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.ports.work import Report
from oncegate.usecases.access import audit, authentication, granted_jobs, tokens
from oncegate.usecases.jobs import jobs
from oncegate.usecases.jobs.definitions import apply
from oncegate.usecases.people import users
from oncegate.usecases.runs import executions, triggers
from oncegate.usecases.workers import attempts, devices, files
from oncegate.usecases.workflows import matching

HERE = Origin("192.0.2.7", "request-1")
WORKER = Claimant("worker-1")
SCOPES = ("jobs:read", "jobs:trigger", "executions:read")
LOCKS = ("pools", "lock"), ("jobs", "lock"), ("jobs", "lock_only"), ("executions", "lock")
TRUE = Command(("true",), "/")


def definition(name="report", target=TRUE, notify=(), **rules):
    return Definition(name, target, Rules(**rules), tuple(notify))


class Notifier:
    """Its receiver always answers alike."""

    def __init__(self, error=None):
        self.error, self.sent = error, []

    def send(self, webhook, event_id, payload):
        self.sent.append((webhook, event_id, payload))
        return SendResult(self.error is None, self.error or "It answered 200.")


class Broker:
    """No worker takes its messages."""

    def __init__(self):
        self.queues = defaultdict(list)

    def waiting(self, lane):
        return len(self.queues[lane])

    def send(self, lane, execution_ids):
        self.queues[lane] += execution_ids


def begin(tx, holder, policy, ready):
    """Give *holder* an attempt of this very execution, whoever's turn it is."""
    claimed = attempts._started(tx, Claimant(holder), None, policy, ready)
    tx.executions.save(claimed.execution)
    return claimed


def report_on(execution, printed, outcome, offset=None, **more):
    offset = execution.output_size if offset is None else offset
    return Report(execution.id, execution.attempt, offset, printed, outcome, **more)


class Driver:
    def __init__(self, runtime, tenant="default"):
        self.runtime, self.policy = runtime, runtime.policy
        self.turns = Turns()
        self.read, self.write = runtime.store.read, runtime.store.write
        self.local_caller = replace(runtime.local_caller, tenant=tenant, actor="olive")

    @property
    def abroad(self):
        """The same database, as another tenant."""
        return Driver(self.runtime, "other")

    def write_overtaken(self, lock, meanwhile, use_case, *args):
        """As if *meanwhile* committed while the use case waited for a lock, like "jobs.lock"."""
        noun, verb = lock.split(".")

        def body(tx):
            repository = getattr(tx, noun)

            def wait(*key, **options):
                delattr(repository, verb)
                meanwhile(tx, *key)
                return getattr(repository, verb)(*key, **options)

            setattr(repository, verb, wait)
            try:
                return use_case(tx, *args)
            finally:
                vars(repository).pop(verb, None)

        return self.write(body)

    def locks_of(self, use_case, *args):
        """What it locks, in the order of first asking. SQLite cannot show a wrong order itself."""
        taken = []

        def noting(noun, lock):
            return lambda key: (taken.append((noun, key)), lock(key))[1]

        def body(tx):
            with ExitStack() as patches:
                for noun, verb in LOCKS:
                    repository = getattr(tx, noun)
                    lock = noting(noun, getattr(repository, verb))
                    patches.enter_context(patch.object(repository, verb, lock))
                use_case(tx, *args)

        self.write(body)
        return list(dict.fromkeys(taken))

    def apply(self, *definitions, source="jobs.toml", prune=False):
        return self.write(
            apply, self.local_caller, self.runtime.calendar, source, definitions, prune
        )

    def job(self, name="report", **options):
        self.apply(definition(name, **options))
        return self.stored_job(name)

    def stored_job(self, name="report"):
        return self.read(granted_jobs.lookup, self.local_caller.tenant, name)

    def switch(self, enabled, job="report", by=None):
        return self.write(
            jobs.set_enabled, by or self.local_caller, self.runtime.calendar, job, enabled
        )

    def token(self, account="ci", by=None, **spec):
        """By default with every job scope, for the group that jobs are in by default."""
        grant = {} if spec.keys() & {"jobs", "groups"} else {"groups": ["default"]}
        spec = tokens.TokenSpec(**{"scopes": SCOPES, **grant, **spec})
        caller, keyring = by or self.local_caller, self.runtime.keyring
        return self.write(tokens.create, caller, keyring, self.policy, account, spec)

    def amend(self, key_id, **spec):
        spec = tokens.TokenSpec(**spec)
        return self.write(tokens.update, self.local_caller, self.policy, key_id, spec)

    def rotate(self, key_id, overlap=None, lifetime=None, by=None):
        caller = by or self.local_caller
        return self.write(tokens.rotate, caller, self.runtime.keyring, key_id, overlap, lifetime)

    def revoke(self, key_id, by=None):
        return self.write(tokens.revoke, by or self.local_caller, key_id)

    def admit(self, secret, origin=HERE):
        return self.read(authentication.admit_service, self.runtime.keyring, secret, origin)[0]

    def service(self, account="ci", **spec):
        return self.admit(self.token(account, **spec).secret)

    def user(self, name="ada", role=Role.ADMIN, can=()):
        return self.write(users.create, self.local_caller, name, role, can, "not a real hash")

    def session(self, user):
        """As a login leaves it."""
        secret = Secret(secrets.token_urlsafe())
        session = Session(secret.sha256, user.id, user.generation, self.runtime.now() + LIFETIME)
        self.write(lambda tx: tx.sessions.add(session))
        return secret

    def admin(self, name="ada", can=()):
        return self.read(authentication.admit_admin, self.session(self.user(name, can=can)), HERE)

    def former_admin(self):
        """One who was let in, and then disabled while the request waited."""
        admin = self.admin("eve", can=["tokens:*"])
        self.write(users.set_enabled, self.local_caller, "eve", False)
        return admin

    def device(self, kind=DeviceKind.DIRECT, jobs=(), groups=("default",)):
        binding, secret = self.write(devices.issue, self.local_caller, "till", kind, jobs, groups)
        return binding.device, secret

    def access_token(self, device, user):
        """As a buyer's login leaves it."""
        secret = Secret(secrets.token_urlsafe())

        def sign_in(tx):
            bound = tx.devices.lock(device.id).bind(user.id)
            tx.devices.save(bound)
            whose = bound.id, bound.generation, user.id, user.generation
            tx.access_tokens.add(AccessToken(secret.sha256, *whose, tx.now + ACCESS_LIFETIME))

        self.write(sign_in)
        return secret

    def start(self, use_case, caller, *args):
        store, patterns = self.runtime.store, self.runtime.patterns
        return matching.write(store, patterns, use_case, caller, self.policy, *args)

    def trigger(self, caller, job="report", key="order-0001", **params):
        request = TriggerRequest.of(job, params, optional_key(key))
        return self.start(triggers.trigger, caller, request)

    def run(self, job="report", key=None, by=None, **params):
        request = TriggerRequest.of(job, params, optional_key(key))
        return self.start(triggers.trigger, by or self.local_caller, request).execution

    def check_in(self, *updates, holder="worker-1", free=0, **abilities):
        claimant = Claimant(holder, **abilities)
        result = self.write(attempts.check_in, claimant, self.policy, updates, free, self.turns)
        self.turns = result.turns
        for deferred in result.deferred.values():  # as a worker does
            reported = self.write(attempts.report, claimant, self.policy, deferred)
            result = replace(result, stored=result.stored | reported.stored)
        return result

    def claim(self, free=8, **options):
        return [each.execution for each in self.check_in(free=free, **options).claimed]

    def running(self, job="report", **options):
        self.run(job, **options)
        [execution] = self.claim()
        return execution

    def tell(self, execution, outcome=None, printed=b"", holder="worker-1"):
        """What the news leads to, or None if the lease is lost."""
        latest = self.read(lambda tx: tx.executions.get(execution.id)) if printed else execution
        report = report_on(execution, NewOutput.of(printed), outcome, latest.output_size)
        reply = self.check_in(report, holder=holder)
        return reply.stored.get((execution.id, execution.attempt))

    def finish(self, execution, status=Status.SUCCESS, **options):
        return self.tell(execution, Outcome(status), **options)

    def leave_file(self, execution, name, data=b"data", worker=WORKER):
        stores = self.runtime.store, self.runtime.blobs, self.runtime.uploads
        offer = Offer(execution.id, execution.attempt, name, len(data))
        files.put(*stores, worker, self.policy, offer, [data])

    def expire(self):
        return [self.write(attempts.expire, each) for each in self.read(attempts.overdue)]

    def cancel(self, execution, by=None):
        return self.write(executions.cancel, by or self.local_caller, execution.id)

    def stored(self, execution):
        return self.read(executions.get, self.local_caller, execution.id)

    def detail(self, execution):
        return self.read(executions.detail, self.local_caller, execution.id)

    def executions(self):
        """Oldest first."""
        return self.read(executions.page, self.local_caller, EVERYTHING).records[::-1]

    def events(self):
        """Oldest first."""
        found = self.read(audit.page, self.local_caller, EVERYTHING)
        return found.records[::-1]

    def last_event(self):
        event = self.events()[-1]
        return event.action, event.actor, event.target, event.before, event.after
