"""Who may make, change and end a hook, and what its secrets prove."""

import base64
from datetime import timedelta

import pytest

from oncegate.domain.access.principals import HookPrincipal
from oncegate.domain.alerts.conditions import Condition, ConditionKind
from oncegate.domain.errors import Conflict, Forbidden, NotFound
from oncegate.domain.hooks.providers.base import Post
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.hooks import hook_proofs, hooks
from tests.support import senders
from tests.support.driver import HERE
from tests.support.people import person
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

CHOSEN, HOUR = Secret("chosen by the sender"), timedelta(hours=1)


def create(driver, name="shop"):
    summary, secret = driver.write(hooks.create, driver.local_caller, name, "bearer", None)
    return summary.hook, secret


def sender(driver, hook, secret):
    post = Post([(b"authorization", b"Bearer " + secret.raw)])
    return driver.read(hook_proofs.find_keys, hook.id).prove(post, HERE)


def stored_secrets(driver, hook):
    return driver.read(lambda tx: tx.hooks.secrets(hook.id))


def test_a_secret_of_256_bits_proves_the_sender_of_its_own_hook(driver):
    (shop, secret), (site, _) = create(driver, " shop "), create(driver, "site")
    assert len(base64.b64decode(secret.value.removeprefix("whsec_"), validate=True)) == 32
    assert sender(driver, shop, secret) == HookPrincipal(
        "default", shop.id, "shop", "bearer", 1, HERE
    )
    assert sender(driver, site, secret) is None
    for unknown in "0" * 32, "shop", "\ud800":
        assert driver.read(hook_proofs.find_keys, unknown) is None
    with refused(Conflict, "There is already a hook named 'shop'; rotate or revoke it."):
        create(driver)


def test_a_signed_time_is_held_against_the_gates_clock(driver, clock):
    hook = driver.write(hooks.create, driver.local_caller, "chat", "slack", CHOSEN)[0].hook
    signed = senders.slack(CHOSEN.value, b"{}", clock.now)
    post = Post([(name.encode(), value.encode()) for name, value in signed.items()], b"{}")
    assert driver.read(hook_proofs.find_keys, hook.id).prove(post, HERE).hook_id == hook.id
    clock.advance("301s")
    assert driver.read(hook_proofs.find_keys, hook.id).prove(post, HERE) is None


def test_a_secret_that_has_ended_is_erased_or_proves_nothing(driver, clock):
    hook, first = create(driver)
    driver.write(hooks.rotate, driver.local_caller, "shop", HOUR, CHOSEN)
    assert [sender(driver, hook, each).generation for each in (first, CHOSEN)] == [1, 2]
    clock.advance("1h")
    assert sender(driver, hook, first) is None
    _, third = driver.write(hooks.rotate, driver.local_caller, hook.id, None, None)
    assert stored_secrets(driver, hook) == {3: third}
    driver.write(hooks.revoke, driver.local_caller, "shop")
    assert stored_secrets(driver, hook) == {}


def test_a_new_secret_is_noted_as_unused_for_the_length_of_its_overlap(driver, clock):
    def noted(overlap):
        hook = driver.write(hooks.rotate, driver.local_caller, "shop", overlap, None)[0].hook
        key = ConditionKind.UNUSED_SECRET, f"{hook.id} {hook.generation}"
        return key, driver.read(lambda tx: tx.conditions.get(*key))

    create(driver)
    key, condition = noted(HOUR)
    assert condition == Condition(*key, clock.now, expires_at=clock.now + HOUR)
    assert noted(None)[1] is None


def test_each_change_is_audited_once(driver, clock):
    hook, _ = create(driver)
    made = {
        "id": hook.id,
        "provider": "bearer",
        "status": "ACTIVE",
        "generation": 1,
        "overlapEndsAt": None,
    }
    assert driver.last_event() == ("hook.create", "olive", "shop", None, made)
    driver.write(hooks.rotate, driver.local_caller, "shop", None, None)
    rotated = made | {"generation": 2}
    assert driver.last_event() == ("hook.rotate", "olive", "shop", made, rotated)
    for _ in range(2):
        ended = driver.write(hooks.revoke, driver.local_caller, "shop").hook
        assert ended == replace(hook, generation=2, revoked_at=clock.now)
    revoked = rotated | {"status": "REVOKED"}
    assert driver.last_event() == ("hook.revoke", "olive", "shop", rotated, revoked)


def test_only_admins_of_its_tenant_see_or_revoke_a_hook_and_they_get_no_secret(driver):
    (hook, _), admin, operator = create(driver), driver.admin(), person(driver, "otto")
    for use_case, caller, *details in [
        (hooks.create, admin, "site", "bearer", None),
        (hooks.rotate, admin, "shop", None, None),
        (hooks.revoke, operator, "shop"),
        (hooks.show, operator, "shop"),
        (hooks.page, operator, EVERYTHING),
        (hooks.missing, operator, ["shop"]),
        (hooks.deliveries, operator, "shop", EVERYTHING),
    ]:
        with pytest.raises(Forbidden):
            driver.write(use_case, caller, *details)
    abroad = driver.abroad.local_caller
    for name in "shop", hook.id, "\ud800":
        with refused(NotFound, "There is no such hook."):
            driver.read(hooks.show, abroad, name)
    assert not driver.read(hooks.page, abroad, EVERYTHING).records
    assert driver.read(hooks.show, admin, hook.id).hook == hook
    assert driver.read(hooks.missing, admin, ["shop", "site"]) == {"site"}
    driver.write(hooks.revoke, admin, "shop")
    assert driver.read(hooks.missing, admin, ["shop"]) == {"shop"}
