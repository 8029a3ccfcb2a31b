from ipaddress import ip_address, ip_network

import pytest

from oncegate.domain.access.grants import (
    Grant,
    OnlyNamed,
    Permission,
    address,
    network,
    permissions,
    within,
)
from oncegate.domain.errors import Invalid, JobAccessDenied, JobNotFound
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.jobs.rules import Rules
from tests.support.refusals import refused

REPORT = Job(1, "default", "report", "jobs.toml", 1, "worker", Rules(group="finance"))


@pytest.mark.parametrize("grant", [Grant.of(["report"], ["ops"]), Grant.of(["x"], [" finance "])])
def test_a_grant_covers_the_union_of_its_jobs_and_groups(grant):
    assert grant.require(REPORT) is REPORT


@pytest.mark.parametrize(
    "grant", [Grant(), Grant.of(["finance"], ["report"]), Grant.of(["Report", "rep"], ["*"])]
)
def test_a_grant_covers_nothing_else(grant):
    with refused(JobAccessDenied):
        grant.require(REPORT)


def test_a_missing_job_is_missing_whatever_the_grant():
    with refused(JobNotFound):
        Grant().require(None)


def test_a_group_needs_a_name():
    with refused(Invalid, "A group must be 1 to 100 printable characters."):
        Grant.of([], [" "])


def test_permissions_are_held_only_where_named():
    assert permissions([]) == frozenset()
    assert permissions([" Tokens:Read"]) == {Permission.TOKENS_READ}
    assert permissions(["tokens:*"]) == set(Permission) - {Permission.AUDIT_READ}
    with pytest.raises(Invalid, match=r"^The permission 'tokens:reed' .* mean 'tokens:read'\?"):
        permissions(["tokens:reed"])


def test_a_network_is_an_address_or_a_range():
    assert network(" 192.0.2.7 ") == ip_network("192.0.2.7/32")
    assert network("2001:db8::/32") == ip_network("2001:db8::/32")


@pytest.mark.parametrize("text", ["192.0.2.7/24", "example.com", ""])
def test_a_network_is_never_guessed(text):
    sentence = "is not an address or a network such as 192.0.2.0/24, whose host bits are zero."
    with refused(Invalid, f"{text!r} {sentence}"):
        network(text)


@pytest.mark.parametrize(
    ("peer", "inside"),
    [
        ("192.0.2.7", True),
        ("::ffff:192.0.2.7", True),
        ("2001:db8::1", True),
        ("192.0.3.7", False),
        ("::192.0.2.7", False),
        ("not an address", False),
        ("", False),
        (None, False),
    ],
)
def test_an_unknown_peer_is_within_no_network(peer, inside):
    assert within(peer, [network("192.0.2.0/24"), network("2001:db8::/32")]) is inside


def test_an_ipv4_peer_of_a_dual_stack_socket_is_ipv4():
    assert address("::ffff:192.0.2.7") == ip_address("192.0.2.7")


def test_a_workflows_inline_steps_are_covered_unless_only_its_name_is_meant():
    names = "deploy", "deploy/build"
    assert [Grant.of(["deploy"], []).covers(name, "ops") for name in names] == [True, True]
    assert [OnlyNamed.of(["deploy"], []).covers(name, "ops") for name in names] == [True, False]
