"""What a credential or a role may do, and to which jobs."""

import ipaddress
from collections.abc import Collection, Iterable
from enum import StrEnum
from functools import lru_cache

from oncegate.domain.errors import Invalid, JobAccessDenied, JobNotFound
from oncegate.domain.jobs import inline
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.messages import Message, message
from oncegate.domain.names import name_key as name_key
from oncegate.domain.text import MAX_LABEL, choice, label, nearest
from oncegate.domain.values import Frozen

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Address = ipaddress.IPv4Address | ipaddress.IPv6Address

MOST_REMARKS = 5
"""On the groups of one grant, because each is compared with every known group."""


class Scope(StrEnum):
    JOBS_READ = "jobs:read"
    JOBS_TRIGGER = "jobs:trigger"
    EXECUTIONS_READ = "executions:read"
    EVIDENCE_READ = "evidence:read"
    METRICS_READ = "metrics:read"


JOB_SCOPES = frozenset({Scope.JOBS_READ, Scope.JOBS_TRIGGER, Scope.EXECUTIONS_READ})


class Permission(StrEnum):
    TOKENS_READ = "tokens:read"
    TOKENS_CREATE = "tokens:create"
    TOKENS_REVOKE = "tokens:revoke"
    TOKENS_ROTATE = "tokens:rotate"
    AUDIT_READ = "audit:read"


TOKEN_PERMISSIONS = frozenset(each for each in Permission if each.startswith("tokens:"))


def permissions(names: Iterable[str]) -> frozenset[Permission]:
    chosen = {choice(name, [*Permission, "tokens:*"], "permission") for name in names}
    named = frozenset(map(Permission, chosen - {"tokens:*"}))
    return named | TOKEN_PERMISSIONS if "tokens:*" in chosen else named


class Grant(Frozen):
    """The jobs that a credential may access: those in `jobs`, and all jobs of the `groups`."""

    jobs: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    @classmethod
    def of(cls, jobs: Iterable[str], groups: Iterable[str]) -> "Grant":
        return cls(frozenset(jobs), frozenset(label(group, "A group") for group in groups))

    def covers(self, job: str, group: str) -> bool:
        return job in self.jobs or group in self.groups or inline.owner(job) in self.workflows

    @property
    def workflows(self) -> frozenset[str]:
        """The jobs whose inline steps it covers."""
        return self.jobs

    def require(self, job: Job | None) -> Job:
        if job is None:
            raise JobNotFound
        if not self.covers(job.name, job.rules.group):
            raise JobAccessDenied
        return job


class OnlyNamed(Grant):
    """Narrows a list to the named jobs, without their inline steps."""

    @property
    def workflows(self) -> frozenset[str]:
        return frozenset()


def remarks_on_groups(granted: Iterable[str], known: Collection[str]) -> list[Message]:
    """A grant may name a group that has no job yet, but more often such a name is mistyped."""
    empty = sorted({group.strip() for group in granted}.difference(known))
    return [_remark_on_group(group, known) for group in empty[:MOST_REMARKS]]


def _remark_on_group(group: str, known: Collection[str]) -> Message:
    name = repr(group[:MAX_LABEL])
    if (meant := nearest(group, known)) is None:
        return message("empty_group", "No job is in the group %(name)s yet.", name=name)
    return message(
        "misspelt_group",
        "No job is in the group %(name)s yet; did you mean %(nearest)s?",
        name=name,
        nearest=repr(meant),
    )


@lru_cache(4096)  # A token's networks are parsed for every request.
def network(text: str) -> Network:
    try:
        return ipaddress.ip_network(text.strip())
    except ValueError:
        raise Invalid(
            message(
                "bad_network",
                "%(text)s is not an address or a network such as 192.0.2.0/24, "
                "whose host bits are zero.",
                text=repr(text[:MAX_LABEL]),
            )
        ) from None


def address(text: str | None) -> Address | None:
    try:
        parsed = ipaddress.ip_address(text or "")
    except ValueError:
        return None
    # A dual-stack socket reports an IPv4 peer as ::ffff:a.b.c.d.
    return getattr(parsed, "ipv4_mapped", None) or parsed


def within(text: str | None, networks: Iterable[Network]) -> bool:
    parsed = address(text)
    return parsed is not None and any(parsed in each for each in networks)


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    VIEWER = "viewer"
    BUYER = "buyer"

    @property
    def uses_console(self) -> bool:
        return self is not Role.BUYER

    @property
    def takes_grant(self) -> bool:
        return self in (Role.OPERATOR, Role.VIEWER)


def is_loopback(host: str | None) -> bool:
    return parsed.is_loopback if (parsed := address(host)) else host == "localhost"
