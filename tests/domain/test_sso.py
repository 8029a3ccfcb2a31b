import hashlib
from dataclasses import replace
from datetime import UTC, datetime

from oncegate.domain.access import Grant, Permission
from oncegate.domain.errors import Invalid
from oncegate.domain.sso import RoleRule, SingleSignOn, user_name, without_access
from oncegate.domain.users import Role, User
from tests.support.id_tokens import ISSUER, id_token
from tests.support.refusals import refused

AUDITS, BILLING = frozenset({Permission.AUDIT_READ}), Grant.of(["report"], ["billing"])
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
