import pytest

from oncegate.domain.access.trusts import GITHUB, GITLAB, Workload
from oncegate.domain.errors import Invalid
from oncegate.domain.values import replace
from tests.support.id_tokens import ISSUER, id_token
from tests.support.refusals import refused

PUSH = {"repository_id": "74", "ref": "main", "event_name": "push"}
SHOP = Workload.of(ISSUER, GITHUB, {"repository_id": ["74"], "ref": ["main", "stable"]}, None)


def test_a_workload_is_kept_without_the_spaces_around_what_was_typed():
    workload = Workload.of(f" {ISSUER} ", None, {" sub ": [" a ", "b" * 1024]}, "keys")
    assert workload == Workload(ISSUER, {"sub": {"a", "b" * 1024}}, "keys")


def test_the_platform_gives_the_issuer_unless_one_is_named():
    assert Workload.of(None, GITLAB, {"namespace_id": ["1"]}, None).issuer == "https://gitlab.com"
    assert Workload.of(ISSUER, GITLAB, {"namespace_id": ["1"]}, None).issuer == ISSUER
    with refused(Invalid, "A trust needs an issuer: its URL, or GitHub or GitLab."):
        Workload.of(None, None, {"sub": ["a"]}, None)


def test_a_workload_needs_a_claim_that_tells_it_from_others():
    no_value = "The claim 'sub' needs a value of 1 to 1024 printable characters."
    for claims, sentence in [
        ({}, "A trust needs a claim, or it would accept everyone at its issuer."),
        ({"aud": ["a"]}, "The gate checks the claim 'aud' itself; leave it out."),
        ({"": ["a"]}, "A claim's name must be 1 to 100 printable characters."),
        *(({"sub": values}, no_value) for values in ([], ["a", " "], ["a\0"], ["a" * 1025])),
    ]:
        with refused(Invalid, sentence):
            Workload.of(ISSUER, None, claims, None)


@pytest.mark.parametrize(
    ("issuer", "named", "platform"),
    [
        (ISSUER, GITHUB, GITHUB),
        ("https://token.actions.githubusercontent.com/shop", None, GITHUB),
        ("https://token.actions.shop.ghe.com", None, GITHUB),
        ("https://git.example.com/_services/token/", None, GITHUB),
        (ISSUER, GITLAB, GITLAB),
        ("https://GitLab.example.com", None, GITLAB),
    ],
)
def test_a_repository_is_known_by_an_id_because_its_name_can_be_taken_over(issuer, named, platform):
    own, owners = platform.ids
    for claims in {"repository": ["1"]}, {own: ["1", "shop"]}, {own: ["1"], owners: ["٧"]}:
        with refused(
            Invalid,
            f"A trust for {platform.name} needs the claim {own} or {owners} with a number, "
            "because anyone can register a name there once it is released.",
        ):
            Workload.of(issuer, named, claims, None)
    assert Workload.of(issuer, named, {owners: ["1"]}, None).claims == {owners: {"1"}}


@pytest.mark.parametrize(
    ("claims", "fault"),
    [
        ({}, None),
        ({"repository_id": 74, "ref": ["topic", "stable"]}, None),
        ({"iss": f"{ISSUER}/"}, "iss"),
        ({"repository_id": "75"}, "repository_id"),
        ({"repository_id": None}, "repository_id"),
        ({"ref": "main2"}, "ref"),
        ({"event_name": "pull_request"}, "event_name"),
        ({"event_name": "pull_request_target"}, "event_name"),
        ({"pipeline_source": "merge_request_event"}, "pipeline_source"),
    ],
    ids=str,
)
def test_every_claim_must_match_and_a_pull_request_does_not(claims, fault):
    assert SHOP.mismatch(id_token(**PUSH | claims)) == fault


def test_a_pull_request_matches_where_its_event_is_named():
    reviews = replace(SHOP, claims={"event_name": {"push", "pull_request"}})
    events = "push", "pull_request", "pull_request_target"
    faults = [reviews.mismatch(id_token(event_name=event)) for event in events]
    assert faults == [None, None, "event_name"]


@pytest.mark.parametrize(
    ("bound", "protected", "fault"),
    [
        ("environment", "false", "pipeline_source"),
        ("environment", "true", "pipeline_source"),
        ("ref", "false", "pipeline_source"),
        ("ref_protected", "false", "pipeline_source"),
        ("ref", "true", None),
        ("ref_path", "true", None),
        ("sub", "true", None),
        ("ref_protected", "true", None),
        ("pipeline_source", "false", None),
    ],
)
def test_a_gitlab_child_pipeline_needs_a_protected_ref_or_to_be_named(bound, protected, fault):
    claims = {  # As in GitLab's lib/gitlab/ci/jwt.rb, where every value is text.
        "project_id": "20",
        "sub": "project_path:shop/site:ref_type:branch:ref:main",
        "pipeline_source": "parent_pipeline",
        "ref": "main",
        "ref_path": "refs/heads/main",
        "ref_protected": protected,
        "environment": "production",
    }
    workload = replace(SHOP, claims={name: {claims[name]} for name in ("project_id", bound)})
    assert workload.mismatch(id_token(**claims)) == fault
