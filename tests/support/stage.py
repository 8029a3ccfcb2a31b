"""Short ways to set a scene through the use cases, on whichever store a `Core` has."""

import secrets
from collections import defaultdict
from dataclasses import replace

from oncegate.domain.devices import ACCESS_LIFETIME, AccessToken, DeviceKind
from oncegate.domain.executions import Outcome, Status
from oncegate.domain.idempotency import Order, optional_key
from oncegate.domain.jobs import WORKER_LANE, Definition, Rules
from oncegate.domain.output import Printed
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.principals import Origin
from oncegate.domain.secret import Secret
from oncegate.domain.sessions import LIFETIME, Session
from oncegate.domain.targets import Command
from oncegate.domain.users import Role
from oncegate.usecases import (
    attempts,
    audit,
    devices,
    doors,
    executions,
    jobs,
    tokens,
    triggers,
    users,
)

HERE = Origin("192.0.2.7", "request-1")
LANES = frozenset({WORKER_LANE})
SCOPES = ("jobs:read", "jobs:trigger", "executions:read")
TRUE = Command(("true",), "/")


def definition(name="report", target=TRUE, notify=(), **rules):
    return Definition(name, target, Rules(**rules), tuple(notify))


class Courier:
    """Its receiver always answers alike."""

    def __init__(self, error=None):
        self.error, self.sent = error, []

    def send(self, webhook, event_id, payload):
        self.sent.append((webhook, event_id, payload))
        return self.error


class Broker:
    """No worker takes its messages."""

    def __init__(self):
        self.queues = defaultdict(list)

    def waiting(self, lane):
        return len(self.queues[lane])

    def send(self, lane, execution_ids):
        self.queues[lane] += execution_ids


class Stage:
    def __init__(self, core, tenant="default"):
        self.core, self.policy = core, core.policy
        self.read, self.write = core.store.read, core.store.write
        self.operator = replace(core.operator, tenant=tenant, actor="olive")

    @property
    def abroad(self):
        """The same database, as another tenant."""
        return Stage(self.core, "other")

    def write_overtaken(self, lock, meanwhile, use_case, *args):
        """As if *meanwhile* committed while the use case waited for a lock, such as "jobs.hold"."""
        noun, verb = lock.split(".")

        def body(tx):
            repository = getattr(tx, noun)

            def wait(*key):
                delattr(repository, verb)
                meanwhile(tx, *key)
                return getattr(repository, verb)(*key)

            setattr(repository, verb, wait)
            try:
                return use_case(tx, *args)
            finally:
                vars(repository).pop(verb, None)

        return self.write(body)

    def apply(self, *definitions, source="jobs.toml", prune=False):
        return self.write(jobs.apply, self.operator, self.core.calendar, source, definitions, prune)

    def job(self, name="report", **options):
        self.apply(definition(name, **options))
        return self.stored_job(name)

    def stored_job(self, name="report"):
        return self.read(jobs.lookup, self.operator.tenant, name)

    def switch(self, enabled, job="report", by=None):
        return self.write(jobs.set_enabled, by or self.operator, self.core.calendar, job, enabled)

    def token(self, account="ci", by=None, **wishes):
        """By default with every job scope, for the group that jobs are in by default."""
        grant = {} if wishes.keys() & {"jobs", "groups"} else {"groups": ["default"]}
        wishes = tokens.Wishes(**{"scopes": SCOPES, **grant, **wishes})
        caller, keyring = by or self.operator, self.core.keyring
        return self.write(tokens.create, caller, keyring, self.policy, account, wishes)

    def amend(self, key_id, **wishes):
        wishes = tokens.Wishes(**wishes)
        return self.write(tokens.update, self.operator, self.policy, key_id, wishes)

    def rotate(self, key_id, overlap=None, lifetime=None, by=None):
        caller = by or self.operator
        return self.write(tokens.rotate, caller, self.core.keyring, key_id, overlap, lifetime)

    def revoke(self, key_id, by=None):
        return self.write(tokens.revoke, by or self.operator, key_id)

    def admit(self, secret, origin=HERE):
        return self.read(doors.admit_service, self.core.keyring, secret, origin)[0]

    def service(self, account="ci", **wishes):
        return self.admit(self.token(account, **wishes).secret)

    def user(self, name="ada", role=Role.ADMIN, can=()):
        return self.write(users.create, self.operator, name, role, can, "not a real hash")

    def session(self, user):
        """As a login leaves it."""
        secret = Secret(secrets.token_urlsafe())
        session = Session(secret.sha256, user.id, user.generation, self.core.now() + LIFETIME)
        self.write(lambda tx: tx.sessions.add(session))
        return secret

    def admin(self, name="ada", can=()):
        return self.read(doors.admit_admin, self.session(self.user(name, can=can)), HERE)

    def former_admin(self):
        """One who was let in, and then disabled while the request waited."""
        admin = self.admin("eve", can=["tokens:*"])
        self.write(users.set_enabled, self.operator, "eve", False)
        return admin

    def device(self, kind=DeviceKind.DIRECT, jobs=(), groups=("default",)):
        binding, secret = self.write(devices.issue, self.operator, "till", kind, jobs, groups)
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

    def trigger(self, caller, job="report", key="order-0001", **params):
        order = Order.of(job, params, optional_key(key))
        return self.write(triggers.trigger, caller, self.policy, order)

    def run(self, job="report", key=None, by=None, **params):
        order = Order.of(job, params, optional_key(key))
        return self.write(triggers.run, by or self.operator, self.policy, order).execution

    def check_in(self, *news, holder="worker-1", free=0, lanes=LANES):
        return self.write(attempts.check_in, holder, self.policy, news, lanes, free)

    def claim(self, free=8, **options):
        return [each.execution for each in self.check_in(free=free, **options).claimed]

    def running(self, job="report", **options):
        self.run(job, **options)
        [execution] = self.claim()
        return execution

    def tell(self, execution, outcome=None, printed=b"", holder="worker-1"):
        """What the news leads to, or None if the lease is lost."""
        reply = self.check_in(attempts.News(execution, Printed.of(printed), outcome), holder=holder)
        return reply.standing.get((execution.id, execution.attempt))

    def finish(self, execution, status=Status.SUCCESS, **options):
        return self.tell(execution, Outcome(status), **options)

    def expire(self):
        return [self.write(attempts.expire, each) for each in self.read(attempts.overdue)]

    def cancel(self, execution, by=None):
        return self.write(executions.cancel, by or self.operator, execution.id)

    def stored(self, execution):
        return self.read(executions.get, self.operator, execution.id)

    def detail(self, execution):
        return self.read(executions.detail, self.operator, execution.id)

    def executions(self):
        """Oldest first."""
        return self.read(executions.page, self.operator, None, None, None, EVERYTHING).records[::-1]

    def events(self):
        """Oldest first."""
        found = self.read(audit.page, self.operator, None, None, None, None, EVERYTHING)
        return found.records[::-1]

    def last_event(self):
        event = self.events()[-1]
        return event.action, event.actor, event.target, event.before, event.after
