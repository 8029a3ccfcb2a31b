from datetime import timedelta
from functools import partial
from unittest.mock import patch

import pytest

from oncegate.domain import filters
from oncegate.domain.access.grants import TOKEN_PERMISSIONS, Grant, Permission
from oncegate.domain.access.tokens import Limits, Terms, TokenStatus
from oncegate.domain.errors import Conflict, Forbidden, Invalid, InvalidToken, NotFound
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.domain.runs.idempotency import key_digest
from oncegate.domain.secret import Secret, base64url
from oncegate.domain.values import replace
from oncegate.usecases.access import tokens
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NO_SUCH_KEY = "There is no token with that key id."


@pytest.fixture
def works(driver):
    def works(issued):
        try:
            return driver.admit(issued.secret).key_id == issued.token.key_id
        except InvalidToken:
            return False

    return works


@pytest.fixture
def full(driver):
    """A token on which every term is set."""
    driver.job()
    spec = {"scopes": ["Jobs:Read"], "jobs": ["report"], "groups": ["ops"], "lifetime": DAY}
    return driver.token(" ci ", **spec, networks=["192.0.2.0/24"], limits=Limits(1, 2, 3))


def listed(driver, name=None, status=None, paging=EVERYTHING):
    return driver.read(
        tokens.page, driver.local_caller, paging, filters.Tokens(name, status=status)
    ).records


def test_a_new_token_is_stored_as_a_digest_and_audited(driver, runtime, clock, full):
    [token] = listed(driver)
    assert token == full.token
    assert token.digest == runtime.keyring.digest(runtime.keyring.newest(), full.secret)
    assert (token.created_at, token.prefix) == (clock.now, full.secret.value[:12])
    facts = {
        "name": "ci",
        "status": "ACTIVE",
        "scopes": ["jobs:read"],
        "jobs": ["report"],
        "groups": ["ops"],
        "allowIps": ["192.0.2.0/24"],
        "readLimit": 1,
        "triggerLimit": 2,
        "hostLimit": 3,
        "expiresAt": "2027-01-05T08:00:00Z",
        "successor": None,
    }
    assert driver.last_event() == ("token.create", "olive", token.key_id, None, facts)


@pytest.mark.parametrize("gate_settings", [{"scopes": ["orders:write"]}])
def test_a_hosts_scope_needs_no_grant_and_a_token_lasts_90_days(driver):
    terms = driver.token(scopes=["orders:write"], jobs=None).token.terms
    assert terms == Terms(frozenset({"orders:write"}), Grant(), (), Limits(), 90 * DAY)


def test_a_mistake_is_named_and_makes_no_token(driver):
    driver.job()
    with refused(Invalid, "There is no job 'reprot'; did you mean 'report'?"):
        driver.token(jobs=["reprot"])
    with refused(Invalid, "There is no job 'report'."):
        driver.abroad.token(jobs=["report"])
    advice = r"\. List your application's own scopes in the setting 'scopes'\.$"
    with pytest.raises(Invalid, match=f"^The scope 'orders:write' is not one of .*{advice}"):
        driver.token(scopes=["orders:write"])
    with refused(Invalid, "A token needs at least one scope."):
        driver.token(scopes=None)
    with refused(Invalid, "A token's name must be 1 to 100 printable characters."):
        driver.token("")
    assert listed(driver) == []


def test_an_update_changes_only_what_it_names(driver, clock, full):
    token = full.token
    clock.advance("1h")
    for spec, changed in [
        ({}, {}),
        ({"scopes": ["jobs:trigger"]}, {"scopes": {"jobs:trigger"}}),
        ({"limits": Limits(trigger=9)}, {"limits": Limits(1, 9, 3)}),
        ({"networks": ["::1"]}, {"networks": ("::1/128",)}),
        ({"networks": []}, {"networks": ()}),
        # Jobs and groups are one grant, so naming a job leaves no wide group standing.
        ({"jobs": ["report"]}, {"grant": Grant.of(["report"], [])}),
        ({"groups": ["hr"]}, {"grant": Grant.of([], ["hr"])}),
    ]:
        token = replace(token, terms=replace(token.terms, **changed))
        assert [driver.amend(token.key_id, **spec)] == [token] == listed(driver)
    assert [event.action for event in driver.events()].count("token.update") == 6
    *_, before, after = driver.last_event()
    assert (before["groups"], after["groups"]) == ([], ["hr"])
    assert driver.amend(token.key_id, lifetime=HOUR).expires_at == clock.now + HOUR


def test_rotation_ends_the_old_token_and_carries_its_terms_over(driver, clock, works, full):
    clock.advance("1h")
    new = driver.rotate(full.token.key_id)
    assert (works(full), works(new)) == (False, True)
    assert (new.token.account, new.token.terms) == ("ci", full.token.terms)
    assert new.token.expires_at == clock.now + DAY
    ended, made = driver.events()[-2:]
    assert (ended.action, ended.target) == ("token.rotate", full.token.key_id)
    assert ended.after == ended.before | {"status": "REVOKED", "successor": new.token.key_id}
    assert (made.action, made.target, made.before) == ("token.create", new.token.key_id, None)


@pytest.mark.parametrize(("overlap", "lasts"), [(HOUR, HOUR), (7 * DAY, DAY)])
def test_an_overlap_never_extends_the_old_tokens_life(driver, clock, works, full, overlap, lasts):
    new = driver.rotate(full.token.key_id, overlap, lifetime=30 * DAY)
    assert driver.events()[-2].before["status"] == driver.events()[-2].after["status"] == "ACTIVE"
    clock.advance(lasts - timedelta(seconds=1))
    assert works(full)
    clock.advance("1s")
    assert (works(full), works(new)) == (False, True)


def test_only_an_active_token_without_a_successor_can_change(driver, clock):
    rotated, revoked = (driver.token().token.key_id for _ in range(2))
    expired = driver.token(lifetime=HOUR).token.key_id
    successor = driver.rotate(rotated, DAY).token.key_id
    driver.revoke(revoked)
    clock.advance("1h")
    for change in (driver.rotate, partial(driver.amend, lifetime=DAY)):
        with refused(Conflict, f"The token has already been rotated, into {successor}."):
            change(rotated)
        with refused(Conflict, "The token is revoked."):
            change(revoked)
        with refused(Conflict, "The token is expired."):
            change(expired)
    assert len(listed(driver)) == 4


@pytest.mark.parametrize("overlap", [None, HOUR])
def test_of_racing_rotations_one_wins(driver, overlap):
    key_id = driver.token().token.key_id
    results = at_once(*[partial(driver.rotate, key_id, overlap)] * 4)
    assert sum(isinstance(result, Conflict) for result in results) == 3
    assert len(listed(driver)) == 2


@pytest.mark.parametrize("end", ["revoke", "rotate"])
def test_ending_a_token_at_once_ends_the_overlap_of_all_before_it(driver, clock, works, end):
    first = driver.token()
    second = driver.rotate(first.token.key_id, DAY)
    third = driver.rotate(second.token.key_id, HOUR)
    clock.advance("1h")
    assert [works(each) for each in (first, second, third)] == [True, False, True]
    getattr(driver, end)(third.token.key_id)
    assert not any(map(works, (first, second, third)))
    assert driver.last_event()[:3] == ("token.revoke", "olive", first.token.key_id)
    assert driver.events()[-1].before["status"] == "ACTIVE"
    assert listed(driver, status=TokenStatus.EXPIRED)[0].key_id == second.token.key_id


def test_revoking_the_old_token_spares_its_successor_and_can_be_repeated(driver, clock, works):
    old = driver.token()
    new = driver.rotate(old.token.key_id, DAY)
    revoked, events = driver.revoke(old.token.key_id), driver.events()
    assert (works(old), works(new), revoked.revoked_at) == (False, True, clock.now)
    action, *_, before, after = driver.last_event()
    assert (action, before["status"], after["status"]) == ("token.revoke", "ACTIVE", "REVOKED")
    clock.advance("1h")
    assert (driver.revoke(old.token.key_id), driver.events()) == (revoked, events)


def test_a_leaked_token_is_revoked_by_its_whole_text(driver, runtime, works):
    issued, revoke = (
        driver.token(),
        partial(driver.write, tokens.revoke_leaked, driver.local_caller),
    )
    with refused(NotFound, "There is no such token."):
        revoke(runtime.keyring, Secret(issued.secret.value[:27] + "A" * 43))
    assert works(issued)
    assert revoke(runtime.keyring, issued.secret).key_id == issued.token.key_id
    assert not works(issued)


def test_revoking_an_account_ends_all_its_tokens_and_no_others(driver, works):
    own, others = [driver.token(), driver.token()], [driver.token("ci-2"), driver.abroad.token()]
    revoked = driver.write(tokens.revoke_account, driver.local_caller, " ci ")
    assert {token.key_id for token in revoked} == {each.token.key_id for each in own}
    assert [works(each) for each in own + others] == [False, False, True, True]
    with refused(NotFound, "The account 'ci' has no token left to revoke."):
        driver.write(tokens.revoke_account, driver.local_caller, "ci")
    with refused(Invalid, "A token's name must be 1 to 100 printable characters."):
        driver.write(tokens.revoke_account, driver.local_caller, "\0")


def test_no_successor_escapes_a_revocation_of_its_account(driver):
    key_id = driver.token().token.key_id
    revoke = partial(driver.write, tokens.revoke_account, driver.local_caller, "ci")
    at_once(partial(driver.rotate, key_id, HOUR), revoke)
    assert listed(driver, status=TokenStatus.ACTIVE) == []


def test_a_successor_that_appears_during_a_revocation_is_revoked_and_reported(driver, runtime):
    def rotate(tx, key_id):
        tokens.rotate(tx, driver.local_caller, runtime.keyring, key_id, HOUR, None)

    driver.token()
    revoked = driver.write_overtaken(
        "tokens.lock", rotate, tokens.revoke_account, driver.local_caller, "ci"
    )
    assert (len(revoked), listed(driver, status=TokenStatus.ACTIVE)) == (2, [])


def test_another_tenants_token_does_not_exist(driver, works):
    foreign = driver.abroad.token()
    for key_id in (foreign.token.key_id, "A" * 22, foreign.secret.value, "\udce9"):
        for change in (driver.revoke, driver.rotate, driver.amend):
            with refused(NotFound, NO_SUCH_KEY):
                change(key_id)
    assert works(foreign)
    assert listed(driver) == []


@pytest.mark.parametrize("needed", sorted(TOKEN_PERMISSIONS))
def test_an_admin_needs_the_one_permission_for_each_act(driver, needed):
    key_id = driver.token().token.key_id
    act = {
        Permission.TOKENS_READ: lambda by: driver.read(tokens.page, by, EVERYTHING),
        Permission.TOKENS_CREATE: lambda by: driver.token(by=by),
        Permission.TOKENS_REVOKE: lambda by: driver.revoke(key_id, by=by),
        Permission.TOKENS_ROTATE: lambda by: driver.rotate(key_id, by=by),
    }[needed]
    with refused(Forbidden, f"You lack the permission '{needed}'."):
        act(driver.admin("bob", can=set(Permission) - {needed}))
    assert act(driver.admin("ada", can=[needed]))


def test_the_list_is_newest_first_and_can_be_narrowed(driver, clock):
    for account in ("ci", "billing", "ci-2"):
        newest = driver.token(account)
        clock.advance("1s")
    driver.revoke(newest.token.key_id)
    for narrowed, accounts in [
        ({}, ["ci-2", "billing", "ci"]),
        ({"name": "CI"}, ["ci-2", "ci"]),
        ({"name": "%"}, []),
        ({"status": TokenStatus.ACTIVE}, ["billing", "ci"]),
        ({"paging": Paging(2, 1)}, ["billing"]),
    ]:
        assert [token.account for token in listed(driver, **narrowed)] == accounts


def test_one_key_makes_one_token_whose_secret_owes_nothing_to_it(driver, runtime, works):
    spec = tokens.TokenSpec(["metrics:read"])
    create = partial(
        driver.write, tokens.create, driver.local_caller, runtime.keyring, driver.policy, "ci", spec
    )
    first, second = create(key_digest("form-0001")), create(key_digest("form-0002"))
    with refused(Conflict, "That token has already been made, and cannot be shown again."):
        create(key_digest("form-0001"))
    assert (works(first), works(second), len(listed(driver))) == (True, True, 2)
    assert base64url(key_digest("form-0001")[16:])[:20] not in first.secret.value


def test_two_admins_may_send_one_key(driver, runtime, works):
    spec, key = tokens.TokenSpec(["metrics:read"]), key_digest("form-0001")
    wanted = runtime.keyring, driver.policy, "ci", spec, key
    for name in ("ada", "bea"):
        assert works(
            driver.write(tokens.create, driver.admin(name, can=["tokens:create"]), *wanted)
        )


def test_a_trusts_name_is_not_free_for_a_token(driver, gate):
    gate.trusts.create(
        "ci", issuer="http://127.0.0.1:1", claims={"sub": "me"}, scopes="metrics:read"
    )
    said = "The name 'ci' belongs to a credential of the kind 'trust'; choose another."
    with refused(Conflict, said):
        driver.token("ci")


def test_metadata_reaches_the_caller_and_the_log_and_stays_until_it_is_named(driver):
    issued = driver.token(metadata={"plan": "gold"})
    assert driver.last_event()[4]["metadata"] == {"plan": "gold"}
    driver.amend(issued.token.key_id, scopes=["jobs:read"])
    assert driver.admit(issued.secret).metadata == {"plan": "gold"}
    driver.amend(issued.token.key_id, metadata={})
    assert driver.admit(issued.secret).metadata == {}


def test_with_an_account_named_no_other_accounts_token_exists(driver, runtime):
    token, local = driver.token().token, driver.local_caller
    driver.token("ci-2")
    assert driver.read(tokens.get, local, token.key_id, " ci ") == token
    assert driver.read(tokens.page, local, EVERYTHING, filters.Tokens(account=" ci ")).records == [
        token
    ]
    for use_case, *args in [
        (tokens.get, token.key_id),
        (tokens.revoke, token.key_id),
        (tokens.rotate, runtime.keyring, token.key_id, None, None),
    ]:
        with refused(NotFound, NO_SUCH_KEY):
            driver.write(use_case, local, *args, "ci-2")


def test_a_rotation_may_set_a_new_lifetime_and_can_tell_of_both_tokens(driver, runtime, clock):
    first = driver.rotate(driver.token().token.key_id, lifetime=DAY).token
    assert first.expires_at == clock.now + DAY
    old, new = driver.write(
        tokens.exchange, driver.local_caller, runtime.keyring, first.key_id, HOUR
    )
    assert old == replace(first, successor=new.token.key_id, expires_at=clock.now + HOUR)


def test_a_line_of_rotations_is_followed_past_tokens_that_have_expired(driver, clock, monkeypatch):
    line = [driver.token().token.key_id]
    for overlap in None, DAY, HOUR, DAY:
        line.append(driver.rotate(line[-1], overlap).token.key_id)
    clock.advance("1h")
    _, first, _, third, newest = line

    def ending():
        shown = [driver.read(tokens.get, driver.local_caller, key_id) for key_id in line]
        found = driver.read(tokens.ending_with, driver.local_caller, shown)
        return [[each.key_id for each in found[key_id]] for key_id in line]

    def heirs():
        found = (driver.read(tokens.heir, driver.local_caller, key_id) for key_id in line)
        return [each and each.key_id for each in found]

    assert ending() == [[], [], [], [first], [third, first]]
    assert heirs() == [newest] * 4 + [None]
    monkeypatch.setattr(tokens, "GENERATIONS", 1)
    assert ending() == [[], [], [], [], [third]]
    assert heirs() == [first, None, third, newest, None]


@pytest.mark.parametrize(("overlap", "reads"), [(HOUR, 2), (None, 1)])
def test_a_line_is_read_back_only_to_its_start_or_to_a_revoked_token(driver, overlap, reads):
    second = driver.rotate(driver.token().token.key_id, HOUR).token
    newest = driver.rotate(second.key_id, overlap).token

    def count_reads(tx):
        with patch.object(tx.tokens, "get", wraps=tx.tokens.get) as get:
            tokens.ending_with(tx, driver.local_caller, [newest])
        return get.call_count

    assert driver.read(count_reads) == reads


def test_only_a_command_or_the_library_amends_a_token_or_revokes_without_a_key_id(driver, runtime):
    admin, issued = driver.admin(can=["tokens:*"]), driver.token()
    for use_case, *args in [
        (tokens.update, driver.policy, issued.token.key_id, tokens.TokenSpec()),
        (tokens.revoke_leaked, runtime.keyring, issued.secret),
        (tokens.revoke_account, "ci"),
    ]:
        with refused(Forbidden, "You are not allowed to do that."):
            driver.write(use_case, admin, *args)


def test_every_look_at_tokens_needs_the_permission_to_read_them(driver):
    admin, token = driver.admin(can=["tokens:create"]), driver.token().token
    for look, at in (
        (tokens.get, token.key_id),
        (tokens.heir, token.key_id),
        (tokens.ending_with, [token]),
    ):
        with refused(Forbidden, "You lack the permission 'tokens:read'."):
            driver.read(look, admin, at)
