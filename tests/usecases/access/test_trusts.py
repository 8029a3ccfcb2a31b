"""Making and revoking trusts. No test here exchanges a token, so no issuer is ever asked."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from oncegate import Conflict, Invalid, NotFound
from oncegate.domain.access.trusts import Workload
from oncegate.domain.errors import Forbidden
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.values import replace
from oncegate.usecases.access import audit, tokens, trusts
from tests.support.issuer import RSA
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

LOCAL = {"issuer": "http://127.0.0.1:1", "claims": {"sub": "me"}, "scopes": "metrics:read"}


def test_a_trust_that_would_be_too_wide_is_refused(gate):
    by_name = {"claims": {"repository": "shop/site"}}
    for cause, options in [
        ("needs a claim", {"claims": {}}),
        ("checks the claim 'aud' itself", {"claims": {"aud": "x"}}),
        ("needs a value", {"claims": {"sub": " "}}),
        ("needs an issuer", {"issuer": None}),
        ("Plain HTTP", {"issuer": "http://id.example.com"}),
        ("no user", {"issuer": "https://me@id.example.com"}),
        ("repository_id", {"issuer": None, "github": True, **by_name}),
        ("repository_id", {"issuer": "https://token.actions.githubusercontent.com/", **by_name}),
        ("repository_id", {"github": True, "claims": {"repository_id": ["1", "shop"]}}),
        ("project_id", {"issuer": "https://GitLab.com"}),
        ("project_id", {"gitlab": True, "claims": {"repository_id": 1}}),
    ]:
        with pytest.raises(Invalid, match=cause):
            gate.trusts.create("ci", **LOCAL | options)
    assert gate.trusts.list() == []


def test_a_file_of_keys_must_hold_public_signing_keys(gate, tmp_path):
    for cause, text in [
        ("private", json.dumps({"keys": [RSA.as_dict(private=True)]})),
        ("not JSON", "-----BEGIN PUBLIC KEY-----"),
        ("JWK Set", json.dumps({"keys": [{"kty": "RSA", "n": "x" * 170, "e": "AQAB"}]})),
        ("larger", " " * 300_000),
    ]:
        (tmp_path / "keys").write_text(text)
        with pytest.raises(Invalid, match=cause):
            gate.trusts.create("ci", jwks=tmp_path / "keys", **LOCAL)


def test_a_name_is_free_for_a_trust_again_once_revoked_but_never_for_a_token(gate):
    first = gate.trusts.create("ci", **LOCAL)
    with pytest.raises(Conflict):
        gate.trusts.create("ci", **LOCAL)
    with pytest.raises(NotFound):
        gate.tokens.rotate(first.id)
    assert gate.trusts.revoke("ci") == gate.trusts.revoke("ci")
    with pytest.raises(Conflict):
        gate.tokens.create("ci", scopes="metrics:read")
    second = gate.trusts.create("ci", **LOCAL)
    assert gate.trusts.revoke("ci").id == second.id != first.id


def test_a_trust_and_a_token_that_race_for_a_name_leave_one(gate):
    barrier = Barrier(2, timeout=60)

    def create(part, name, options):
        barrier.wait()
        return part.create(name, **options)

    rivals = (gate.trusts, LOCAL), (gate.tokens, {"scopes": "metrics:read"})
    with ThreadPoolExecutor(2) as pool:
        for name in "abcde":
            tries = [pool.submit(create, part, name, options) for part, options in rivals]
            assert {type(each.exception()) for each in tries} == {type(None), Conflict}


def create(driver, name="ci", by=None, keys=None):
    workload = Workload.of(LOCAL["issuer"], None, {"sub": ["me", "her"]}, keys)
    spec = tokens.TokenSpec(scopes=["jobs:read"], jobs=["report"])
    return driver.write(
        trusts.create, by or driver.local_caller, driver.policy, name, workload, spec
    )


def test_making_and_revoking_are_audited_once_with_all_that_the_trust_allows(driver, clock):
    driver.job()
    assert not driver.read(trusts.any_active)
    made = create(driver, " ci ")
    facts = {
        "name": "ci",
        "status": "ACTIVE",
        "issuer": LOCAL["issuer"],
        "claims": {"sub": ["her", "me"]},
        "pinnedKeys": False,
        **tokens.terms_facts(made.terms),
    }
    assert driver.last_event() == ("trust.create", "olive", made.id, None, facts)
    assert (len(made.id), made.created_at, driver.read(trusts.any_active)) == (22, clock.now, True)
    revoked = driver.write(trusts.revoke_named, driver.local_caller, " ci ")
    assert revoked == replace(made, revoked_at=clock.now)
    clock.advance("1s")
    assert driver.write(trusts.revoke, driver.local_caller, made.id) == revoked
    after = facts | {"status": "REVOKED"}
    assert driver.last_event() == ("trust.revoke", "olive", made.id, facts, after)


def test_a_name_that_cannot_be_had_is_refused_with_the_cause(driver):
    driver.job()
    driver.token("erp")
    create(driver)
    for kind, name, sentence in [
        (Invalid, " ", "A trust's name must be 1 to 100 printable characters."),
        (
            Conflict,
            "erp",
            "The name 'erp' belongs to a credential of the kind 'token'; choose another.",
        ),
        (Conflict, "ci", "There is already a trust named 'ci'; to change it, revoke it first."),
    ]:
        with refused(kind, sentence):
            create(driver, name)


def test_people_see_and_revoke_their_tenants_trusts_by_permission_and_make_none(driver):
    driver.job()
    made, abroad = create(driver), driver.abroad.local_caller
    reader, revoker = driver.admin(can=["tokens:read"]), driver.admin("bob", can=["tokens:revoke"])
    for use_case, caller, which in [
        (trusts.page, revoker, EVERYTHING),
        (trusts.revoke, reader, made.id),
        (trusts.revoke_named, reader, "no such trust"),
    ]:
        with pytest.raises(Forbidden):
            driver.write(use_case, caller, which)
    with pytest.raises(Forbidden):
        create(driver, "another", by=driver.admin("eve", can=["tokens:*"]))
    for use_case, which in (trusts.revoke, made.id), (trusts.revoke_named, "ci"):
        for wrong in which, "\ud800":
            with refused(NotFound, "There is no such trust."):
                driver.write(use_case, abroad, wrong)
    assert not driver.read(trusts.page, abroad, EVERYTHING).records
    assert list(driver.read(trusts.page, reader, EVERYTHING).records) == [made]
    assert driver.write(trusts.revoke, revoker, made.id).status == "REVOKED"


def test_the_audit_log_shows_a_trusts_terms_only_to_those_who_may_list_trusts(driver):
    readers = driver.admin(can=["tokens:read"]), driver.admin("bob", can=["tokens:revoke"])
    driver.job()
    driver.write(trusts.revoke, driver.local_caller, create(driver).id)
    for reader, shown in zip(readers, (True, False), strict=True):
        revoked, made, *_ = driver.read(audit.page, reader, EVERYTHING).records
        assert list(map(bool, (made.after, revoked.before, revoked.after))) == [shown] * 3
