import hashlib
from datetime import UTC, datetime

import pytest

from oncegate.domain.access.grants import Grant, Permission, Role
from oncegate.domain.errors import Invalid
from oncegate.domain.people.sso import (
    ClaimWithheld,
    RoleRule,
    SingleSignOn,
    user_name,
    without_access,
)
from oncegate.domain.people.users import User
from oncegate.domain.values import replace
from tests.support.id_tokens import ISSUER, id_token
from tests.support.refusals import refused

AUDITS, BILLING = frozenset({Permission.AUDIT_READ}), Grant.of(["report"], ["billing"])
WEB = Grant.of(["deploy"], ["web"])
SRE = RoleRule("groups", "sre", "default", Role.ADMIN, None, frozenset(), frozenset())
STAFF = RoleRule("groups", "staff", "acme", Role.OPERATOR, BILLING, AUDITS, frozenset({"staff"}))
SSO = SingleSignOn(ISSUER, "gate", None, (SRE, STAFF), ("openid",), passwords=True)
SAM = User("id-1", "default", "sso:sam", Role.ADMIN, None, frozenset(), datetime.now(UTC))


def digest_for_staff(*rules, **settings):
    settings = replace(SSO, rules=rules or SSO.rules, **settings)
    return settings.decide(id_token(groups=["staff"]))[0]


def test_a_rule_gives_only_what_its_role_can_have():
    with refused(Invalid, "A buyer cannot use single sign-on."):
        replace(SRE, role=Role.BUYER)
    with refused(Invalid, "Only an admin can hold token permissions."):
        replace(STAFF, permissions=frozenset({Permission.TOKENS_READ}))


def test_the_first_rule_that_matches_decides():
    assert SSO.decide(id_token(groups=["staff", "sre"]))[1] == SRE
    assert SSO.decide(id_token(groups="staff"))[1] == STAFF
    assert SSO.decide(id_token(groups=["sre2"], roles=["sre"])) is None


def test_a_later_rule_with_also_adds_its_jobs_and_teams_but_no_role_or_permission():
    web = RoleRule(
        "groups", "web", "acme", Role.OPERATOR, WEB, frozenset(), frozenset({"web"}), True
    )
    both = Grant.of(["report", "deploy"], ["billing", "web"])
    viewer = {"role": Role.VIEWER}
    for first, second, grant, teams in [
        ({}, {}, both, {"staff", "web"}),
        ({}, {"grant": None}, None, {"staff", "web"}),
        ({"grant": None}, {}, None, {"staff", "web"}),
        (viewer, {}, both, {"staff", "web"}),
        (viewer, viewer, both, {"staff", "web"}),
        ({}, viewer | {"grant": None}, BILLING, {"staff", "web"}),
        ({}, {"also": False}, BILLING, {"staff"}),
        ({}, {"tenant": "other"}, BILLING, {"staff"}),
        ({}, {"value": "another"}, BILLING, {"staff"}),
    ]:
        settings = replace(SSO, rules=(replace(STAFF, **first), replace(web, **second)))
        _, given = settings.decide(id_token(groups=["web", "staff"]))
        assert given == replace(STAFF, **first | {"grant": grant, "teams": teams})


def test_a_rule_with_also_adds_to_an_earlier_one_however_many_rules_follow():
    web = replace(STAFF, value="web", teams=frozenset({"web"}), also=True)
    _, given = replace(SSO, rules=(STAFF, web, SRE)).decide(id_token(groups=["web", "staff"]))
    assert given.teams == {"staff", "web"}


def test_a_change_to_a_rule_that_adds_access_changes_the_decision():
    added = replace(STAFF, value="web", also=True)
    changes = {}, {"also": False}, {"grant": WEB}, {"value": "www"}, {"claim": "roles"}
    assert len({digest_for_staff(STAFF, replace(added, **each)) for each in changes}) == 5


def test_userinfo_never_overrules_the_id_token_nor_verifies_its_address():
    def with_userinfo(userinfo, **claims):
        return replace(id_token(**claims), userinfo=userinfo)

    assert SRE.matches(with_userinfo({"groups": ["sre"]}))
    assert not SRE.matches(with_userinfo({"groups": ["sre"]}, groups=["staff"]))
    rule = replace(SRE, claim="email", value="ada@example.com")
    for address, matches in (rule.value, True), ("eve@example.com", False):
        userinfo = {"email": address, "email_verified": True}
        assert rule.matches(with_userinfo(userinfo, email=rule.value)) is matches


def test_only_claims_that_could_change_the_decision_count_as_absent():
    rules = [replace(SRE, claim=claim, also=claim == "d") for claim in "abcd"]
    settings = replace(SSO, rules=tuple(rules))
    assert settings.absent_claims(id_token(b="sre")) == ["a", "d"]
    assert settings.absent_claims(id_token(b="other")) == ["a", "c", "d"]
    assert settings.absent_claims(id_token(a="sre", d="other")) == []


def test_a_person_is_refused_if_the_provider_withholds_a_claim_that_could_decide():
    token = id_token(_claim_names={"groups": "src1"})
    with refused(
        ClaimWithheld,
        "The identity provider left out your 'groups', as it does when there are too many; "
        "ask an administrator.",
    ):
        SSO.require_not_withheld(token)
    SSO.require_not_withheld(replace(token, userinfo={"groups": []}))


@pytest.mark.parametrize("withheld", [None, {"roles": "src1"}, "groups"], ids=str)
def test_a_claim_that_is_merely_absent_is_not_withheld(withheld):
    SSO.require_not_withheld(id_token(_claim_names=withheld))


def test_both_spellings_of_googles_issuer_are_one_person():
    names = {user_name(id_token(iss=f"{start}accounts.google.com")) for start in ("", "https://")}
    assert len(names) == 1


def test_an_address_counts_only_once_it_is_verified():
    rule = replace(SRE, claim="email", value="ada@example.com")
    for verified, matches in (True, True), ("true", True), (False, False), (None, False):
        assert rule.matches(id_token(email=rule.value, email_verified=verified)) is matches


def test_a_decision_stands_until_something_that_led_to_it_changes():
    standing = digest_for_staff()
    assert digest_for_staff(replace(SRE, role=Role.VIEWER), STAFF, SRE, scopes=()) == standing
    changes = {
        "tenant": ["other"],
        "role": [Role.VIEWER],
        "grant": [None, Grant.of(["report"], []), Grant.of([], ["billing"])],
        "permissions": [frozenset()],
        "teams": [frozenset()],
    }
    others = [
        digest_for_staff(issuer="https://id.example.com"),
        digest_for_staff(client_id="another"),
        digest_for_staff(STAFF),
        digest_for_staff(replace(SRE, claim="roles"), STAFF),
        digest_for_staff(replace(SRE, value="ops"), STAFF),
        *(digest_for_staff(SRE, replace(STAFF, **{k: v})) for k in changes for v in changes[k]),
    ]
    assert standing not in others


def test_a_rule_replaces_all_access_and_a_new_tenant_ends_the_sessions():
    access = {"grant": BILLING, "permissions": AUDITS, "teams": {"staff"}}
    moved = STAFF.given_to(SAM)
    assert moved == replace(SAM, tenant="acme", role=Role.OPERATOR, generation=1, **access)
    assert replace(SRE, tenant="acme").given_to(moved) == replace(SAM, tenant="acme", generation=1)


def test_a_person_without_access_has_no_session_job_permission_or_team():
    left = replace(SAM, tenant="acme", role=Role.VIEWER, grant=Grant(), generation=2)
    assert without_access(STAFF.given_to(SAM)) == left


def test_a_name_says_what_a_person_is_called_and_ends_in_a_digest_of_who_they_are():
    digest = hashlib.sha256(f'["{ISSUER}", "7"]'.encode()).hexdigest()[:12]
    for claims, called in [
        ({"preferred_username": "ada", "email": "a@example.com"}, "ada"),
        ({"preferred_username": "", "email": "a@example.com"}, "a@example.com"),
        ({}, "7"),
        ({"preferred_username": "team: ada~1\n"}, "team-ada-1-"),
        ({"preferred_username": "a" * 61}, "a" * 60),
    ]:
        assert user_name(id_token(**claims)) == f"sso:{called}~{digest}"
