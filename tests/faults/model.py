"""What the manual promises, in the plainest terms. It imports nothing from the product.

Time is in seconds. Ending access crosses credentials off, where the product counts generations.
"""

from dataclasses import dataclass, field

HOUR = 3600
TOKEN_LIFE, SESSION_LIFE, ACCESS_LIFE, KEY_LIFE = 24 * HOUR, 8 * HOUR, HOUR, HOUR
LEASE, BACKOFF = 30, 1
RETRIES = {"report": 1, "ledger": 0, "photo": 1, "deploy": 1}
QUEUED, ON_DEVICE, GUARDED = "ledger", "photo", "deploy"
APPROVAL_LIFE = 2 * HOUR


@dataclass
class Person:
    role: str
    jobs: tuple | None = None
    """None stands for all."""
    approver: bool = True
    """Whether they are in the team that approves."""


@dataclass(eq=False)
class Credential:
    owner: str
    ends: int
    ended: bool = False
    before: list = field(default_factory=list)
    """Of a token: those that it was rotated from."""
    rotated: bool = False
    issuers: frozenset = frozenset()


@dataclass(eq=False)
class Run:
    job: str
    due: int
    status: str = "ACCEPTED"
    attempt: int = 0
    holder: str | None = None
    lease_ends: int = 0
    cancelling: bool = False
    askers: frozenset = frozenset()
    pins_approval: bool = False
    """Whether its job needed approval when it was accepted."""
    approved: bool = False
    asks_until: int | None = None
    """While it waits for approval."""
    ended: int | None = None
    """Set when time first passes after its end."""

    @property
    def open(self):
        return self.status in ("ACCEPTED", "RUNNING")


class Model:
    def __init__(self):
        self.now = 0
        self.sessions, self.access_tokens, self.runs = [], [], []
        self.disabled, self.keys, self.buyer = set(), {}, None
        self.people = {"ada": Person("admin"), "sam": Person("operator", (GUARDED,))}
        self.needs_approval = True

    def works(self, credential):
        return not credential.ended and self.now < credential.ends

    def issue(self, account, issuers):
        return Credential(account, self.now + TOKEN_LIFE, issuers=frozenset(issuers))

    def rotate(self, old, overlap, issuers):
        if old.rotated or not self.works(old):
            return None
        old.rotated, old.issuers = True, old.issuers | issuers
        if overlap:
            old.ends = min(old.ends, self.now + overlap)
        else:
            self.revoke(old)
        return Credential(
            old.owner, self.now + TOKEN_LIFE, before=[*old.before, old], issuers=old.issuers
        )

    def revoke(self, token):
        self._end([token, *token.before])

    def log_in(self, name):
        if name in self.disabled:
            return None
        self.sessions.append(Credential(name, self.now + SESSION_LIFE))
        return self.sessions[-1]

    def log_in_on_device(self, name):
        if self.disabled & {name, "device"} or self.buyer not in (None, name):
            return None
        self.buyer = name
        self.access_tokens.append(Credential(name, self.now + ACCESS_LIFE))
        return self.access_tokens[-1]

    def disable(self, name):
        self.disabled.add(name)
        self.sign_out(name)

    def sign_out(self, name):
        own = (each for each in self.sessions + self.access_tokens if each.owner == name)
        self._end(self.access_tokens if name == "device" else own)

    def unbind(self):
        self.buyer = None
        self.sign_out("device")

    def replace_device(self):
        self.unbind()
        self.disabled.discard("device")
        for run in self.runs:
            if (run.status, run.holder) == ("RUNNING", "device"):
                run.status = "LOST"

    def trigger(self, token, job, key, n):
        """The run, or the code of the refusal."""
        if not self.works(token):
            return "invalid_token"
        if earlier := self.keys.get((token.owner, job, key)):
            run, first_n = earlier
            if run.ended is None or self.now < run.ended + KEY_LIFE:
                return run if n == first_n else "idempotency_key_reused"
        if job in self.disabled:
            return "job_not_triggerable"
        self.keys[token.owner, job, key] = self.accept(job, token.issuers), n
        return self.runs[-1]

    def accept(self, job, askers):
        self.runs.append(Run(job, self.now, askers=askers))
        self.runs[-1].pins_approval = self.hold_back(self.runs[-1])
        return self.runs[-1]

    def hold_back(self, run):
        if self.needs_approval and run.job == GUARDED and not (run.approved or run.attempt):
            run.asks_until = self.now + APPROVAL_LIFE
        return run.asks_until is not None

    def refusal(self, session, job):
        """The code that stops a person from acting on a run of the job, if any does."""
        person = self.people[session.owner]
        if not self.works(session):
            return "unauthenticated"
        if person.role == "viewer":
            return "permission_denied"
        return None if person.jobs is None or job in person.jobs else "execution_not_found"

    def rerun(self, session, run):
        """The new run, or None if it is refused."""
        if self.refusal(session, run.job) or run.job in self.disabled:
            return None
        return self.accept(run.job, run.askers | {session.owner})

    def decide(self, session, run, approves):
        """The code of the refusal, if there is one."""
        if code := self.refusal(session, run.job):
            return code
        if not run.open or run.asks_until is None:
            return "conflict"
        named = self.people[session.owner].approver and (self.needs_approval or run.pins_approval)
        if not named or (approves and session.owner in run.askers):
            return "permission_denied"
        run.asks_until, run.approved, run.due = None, approves, self.now
        if not approves:
            run.status = "CANCELLED"
        return None

    def pass_time(self, seconds):
        for run in self.runs:
            if not run.open and run.ended is None:
                run.ended = self.now
        self.now += seconds
        for run in self.runs:
            if run.open and run.asks_until is not None and run.asks_until <= self.now:
                run.status = "CANCELLED"

    def claimable(self, holder):
        """Oldest first."""
        first = next((run for run in self.runs if run.job == QUEUED and run.open), None)
        return [
            run
            for run in self.runs
            if (run.status, run.job == ON_DEVICE) == ("ACCEPTED", holder == "device")
            and run.due <= self.now
            and run.asks_until is None
            and (run.job != QUEUED or run is first)
        ]

    def start(self, run, holder):
        run.status, run.holder, run.lease_ends = "RUNNING", holder, self.now + LEASE
        run.attempt += 1

    def holds(self, run, attempt):
        return (run.status, run.attempt) == ("RUNNING", attempt) and self.now < run.lease_ends

    def finish(self, run, status):
        if run.cancelling:
            run.status = "CANCELLED" if status == "FAILED" else status
        elif status != "SUCCESS" and run.attempt <= RETRIES[run.job]:
            run.status, run.due = "ACCEPTED", self.now + BACKOFF
        else:
            run.status = status

    def cancel(self, run):
        if run.status == "ACCEPTED":
            run.status = "CANCELLED"
        run.cancelling = True

    def expire(self):
        for run in self.runs:
            if run.status == "RUNNING" and run.lease_ends <= self.now:
                self.finish(run, "LOST")

    def _end(self, credentials):
        for credential in credentials:
            credential.ended = True
