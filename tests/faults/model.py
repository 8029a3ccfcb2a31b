"""What the manual promises, in the plainest terms. It imports nothing from the product.

Time is in seconds. Ending access crosses credentials off, where the product counts generations.
"""

from dataclasses import dataclass, field

HOUR = 3600
TOKEN_LIFE, SESSION_LIFE, ACCESS_LIFE, KEY_LIFE = 24 * HOUR, 8 * HOUR, HOUR, HOUR
LEASE, BACKOFF = 30, 1
RETRIES = {"report": 1, "ledger": 0, "photo": 1}
QUEUED, ON_DEVICE = "ledger", "photo"


@dataclass(eq=False)
class Credential:
    owner: str
    ends: int
    ended: bool = False
    before: list = field(default_factory=list)
    """Of a token: those that it was rotated from."""
    rotated: bool = False


@dataclass(eq=False)
class Run:
    job: str
    due: int
    status: str = "ACCEPTED"
    attempt: int = 0
    holder: str | None = None
    lease_ends: int = 0
    cancelling: bool = False

    @property
    def open(self):
        return self.status in ("ACCEPTED", "RUNNING")


class Model:
    def __init__(self):
        self.now = 0
        self.sessions, self.access_tokens, self.runs = [], [], []
        self.disabled, self.keys, self.buyer = set(), {}, None

    def works(self, credential):
        return not credential.ended and self.now < credential.ends

    def issue(self, account):
        return Credential(account, self.now + TOKEN_LIFE)

    def rotate(self, old, overlap):
        if old.rotated or not self.works(old):
            return None
        old.rotated = True
        if overlap:
            old.ends = min(old.ends, self.now + overlap)
        else:
            self.revoke(old)
        return Credential(old.owner, self.now + TOKEN_LIFE, before=[*old.before, old])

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
            run, first_n, at = earlier
            if run.open or self.now < at + KEY_LIFE:
                return run if n == first_n else "idempotency_key_reused"
        if job in self.disabled:
            return "job_not_triggerable"
        self.runs.append(Run(job, self.now))
        self.keys[token.owner, job, key] = self.runs[-1], n, self.now
        return self.runs[-1]

    def claimable(self, holder):
        """Oldest first."""
        first = next((run for run in self.runs if run.job == QUEUED and run.open), None)
        return [
            run
            for run in sorted(self.runs, key=lambda run: run.due)
            if (run.status, run.job == ON_DEVICE) == ("ACCEPTED", holder == "device")
            and run.due <= self.now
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
