from functools import partial

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.usecases.access import authentication
from oncegate.usecases.people import users
from tests.support.driver import HERE
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

FACTS = {"role": "admin", "enabled": True, "permissions": []}
NO_NAME = "A user's name must be 1 to 100 printable characters."


def listed(driver):
    return driver.read(users.page, driver.local_caller, EVERYTHING).records


def test_a_new_user_is_stored_and_audited_without_the_hash(driver, clock):
    user = driver.user(" Ada ", can=["tokens:revoke", "tokens:read"])
    assert (listed(driver), listed(driver.abroad)) == ([user], [])
    assert (user.name, user.created_at) == ("Ada", clock.now)
    facts = FACTS | {"permissions": ["tokens:read", "tokens:revoke"]}
    assert driver.last_event() == ("user.create", "olive", "Ada", None, facts)


def test_a_name_is_taken_in_every_tenant_and_letter_case(driver):
    driver.abroad.user("Ada")
    with refused(Conflict, "The user name 'ADA' is taken."):
        driver.user("ADA")
    with refused(Invalid, NO_NAME):
        driver.user(" ")


def test_of_racing_creations_one_wins(driver):
    results = at_once(*(partial(driver.user, name) for name in ("ada", "Ada", "ADA")))
    assert sum(isinstance(result, Conflict) for result in results) == 2


def test_a_buyer_can_hold_no_permission(driver):
    with refused(Invalid, "A buyer cannot hold permissions."):
        driver.user("bo", Role.BUYER, ["tokens:read"])
    driver.user("bo", Role.BUYER)
    with refused(Invalid, "A buyer cannot hold permissions."):
        driver.write(users.set_permissions, driver.local_caller, "bo", ["tokens:read"])


def test_only_a_sound_password_is_hashed(runtime):
    hashed = users.hash_password(runtime.passwords, Secret("a long test password"))
    assert runtime.passwords.verify(Secret("a long test password"), hashed)
    with refused(Invalid, "A password needs at least 12 characters."):
        users.hash_password(runtime.passwords, Secret("四个汉字"))
    with refused(Invalid, "That password is among the common ones; choose another."):
        users.hash_password(runtime.passwords, Secret("password1234"))


def test_sessions_that_were_ended_never_come_back(driver):
    user, ended = driver.user(), []
    for changes in (
        [(users.set_enabled, False), (users.set_enabled, True)],
        [(users.set_password, "second hash")],
        [(users.set_enabled, False), (users.set_enabled, True)],
    ):
        ended.append(driver.session(user))
        assert driver.read(authentication.admit_admin, ended[-1], HERE).username == "ada"
        for change, value in changes:
            user = driver.write(change, driver.local_caller, "ada", value)
        for session in ended:
            with refused(Unauthenticated):
                driver.read(authentication.admit_admin, session, HERE)
        assert user.generation == len(ended)


@pytest.mark.parametrize(
    ("change", "value", "action", "after"),
    [
        (users.set_enabled, False, "user.disable", {"enabled": False}),
        (
            users.set_permissions,
            ["tokens:read"],
            "user.set_permissions",
            {"permissions": ["tokens:read"]},
        ),
    ],
)
def test_a_change_is_audited_once(driver, change, value, action, after):
    driver.user()
    for _ in range(2):
        changed = driver.write(change, driver.local_caller, "ADA", value)
    assert (listed(driver), len(driver.events())) == ([changed], 2)
    assert driver.last_event() == (action, "olive", "ada", FACTS, FACTS | after)


def test_enabling_and_a_new_password_are_audited(driver):
    driver.user()
    driver.write(users.set_enabled, driver.local_caller, "ada", False)
    driver.write(users.set_enabled, driver.local_caller, "ada", True)
    assert driver.last_event()[0] == "user.enable"
    assert (
        driver.write(users.set_password, driver.local_caller, "ada", "new").password_hash == "new"
    )
    assert driver.last_event() == ("user.set_password", "olive", "ada", FACTS, FACTS)


def test_enabling_an_enabled_user_ends_no_session(driver):
    session = driver.session(driver.user())
    driver.write(users.set_enabled, driver.local_caller, "ada", True)
    assert driver.read(authentication.admit_admin, session, HERE).username == "ada"


def test_a_session_that_a_reset_ended_cannot_set_the_password_back(driver):
    admin = driver.admin()
    driver.write(users.set_password, driver.local_caller, "ada", "the operator's")
    with refused(Unauthenticated):
        driver.write(users.set_password, admin, "ada", "the thief's")
    assert listed(driver)[0].password_hash == "the operator's"


def test_another_tenants_user_does_not_exist(driver):
    driver.abroad.user()
    for name in ("ada", "nobody"):
        with refused(NotFound, f"There is no user {name!r}."):
            driver.write(users.set_enabled, driver.local_caller, name, False)
    with refused(Invalid, NO_NAME):
        driver.write(users.set_enabled, driver.local_caller, "\0", False)


def test_a_person_sets_no_password_but_their_own(driver):
    admin, _ = driver.admin(), driver.user("bob")
    with refused(Forbidden, "You are not allowed to do that."):
        driver.write(users.set_password, admin, "bob", "new")


def test_not_even_an_admin_creates_a_user(driver):
    with refused(Forbidden, "You are not allowed to do that."):
        driver.write(users.create, driver.admin(), "bob", Role.ADMIN, [], "not a real hash")
