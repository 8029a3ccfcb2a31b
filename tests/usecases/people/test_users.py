from functools import partial

import pytest

from oncegate.domain.access.roles import Role
from oncegate.domain.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.secret import Secret
from oncegate.usecases.access import authentication
from oncegate.usecases.people import users
from tests.support.races import at_once
from tests.support.refusals import refused
from tests.support.stage import HERE

pytestmark = pytest.mark.both_databases

FACTS = {"role": "admin", "enabled": True, "permissions": []}
NO_NAME = "A user's name must be 1 to 100 printable characters."


def listed(stage):
    return stage.read(users.page, stage.local_caller, EVERYTHING).records


def test_a_new_user_is_stored_and_audited_without_the_hash(stage, clock):
    user = stage.user(" Ada ", can=["tokens:revoke", "tokens:read"])
    assert (listed(stage), listed(stage.abroad)) == ([user], [])
    assert (user.name, user.created_at) == ("Ada", clock.now)
    facts = FACTS | {"permissions": ["tokens:read", "tokens:revoke"]}
    assert stage.last_event() == ("user.create", "olive", "Ada", None, facts)


def test_a_name_is_taken_in_every_tenant_and_letter_case(stage):
    stage.abroad.user("Ada")
    with refused(Conflict, "The user name 'ADA' is taken."):
        stage.user("ADA")
    with refused(Invalid, NO_NAME):
        stage.user(" ")


def test_of_racing_creations_one_wins(stage):
    results = at_once(*(partial(stage.user, name) for name in ("ada", "Ada", "ADA")))
    assert sum(isinstance(result, Conflict) for result in results) == 2


def test_a_buyer_can_hold_no_permission(stage):
    with refused(Invalid, "A buyer cannot hold permissions."):
        stage.user("bo", Role.BUYER, ["tokens:read"])
    stage.user("bo", Role.BUYER)
    with refused(Invalid, "A buyer cannot hold permissions."):
        stage.write(users.set_permissions, stage.local_caller, "bo", ["tokens:read"])


def test_only_a_sound_password_is_hashed(runtime):
    hashed = users.hash_password(runtime.passwords, Secret("a long test password"))
    assert runtime.passwords.verify(Secret("a long test password"), hashed)
    with refused(Invalid, "A password needs at least 12 characters."):
        users.hash_password(runtime.passwords, Secret("四个汉字"))
    with refused(Invalid, "That password is among the common ones; choose another."):
        users.hash_password(runtime.passwords, Secret("password1234"))


def test_sessions_that_were_ended_never_come_back(stage):
    user, ended = stage.user(), []
    for changes in (
        [(users.set_enabled, False), (users.set_enabled, True)],
        [(users.set_password, "second hash")],
        [(users.set_enabled, False), (users.set_enabled, True)],
    ):
        ended.append(stage.session(user))
        assert stage.read(authentication.admit_admin, ended[-1], HERE).username == "ada"
        for change, value in changes:
            user = stage.write(change, stage.local_caller, "ada", value)
        for session in ended:
            with refused(Unauthenticated):
                stage.read(authentication.admit_admin, session, HERE)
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
def test_a_change_is_audited_once(stage, change, value, action, after):
    stage.user()
    for _ in range(2):
        changed = stage.write(change, stage.local_caller, "ADA", value)
    assert (listed(stage), len(stage.events())) == ([changed], 2)
    assert stage.last_event() == (action, "olive", "ada", FACTS, FACTS | after)


def test_enabling_and_a_new_password_are_audited(stage):
    stage.user()
    stage.write(users.set_enabled, stage.local_caller, "ada", False)
    stage.write(users.set_enabled, stage.local_caller, "ada", True)
    assert stage.last_event()[0] == "user.enable"
    assert stage.write(users.set_password, stage.local_caller, "ada", "new").password_hash == "new"
    assert stage.last_event() == ("user.set_password", "olive", "ada", FACTS, FACTS)


def test_enabling_an_enabled_user_ends_no_session(stage):
    session = stage.session(stage.user())
    stage.write(users.set_enabled, stage.local_caller, "ada", True)
    assert stage.read(authentication.admit_admin, session, HERE).username == "ada"


def test_a_session_that_a_reset_ended_cannot_set_the_password_back(stage):
    admin = stage.admin()
    stage.write(users.set_password, stage.local_caller, "ada", "the operator's")
    with refused(Unauthenticated):
        stage.write(users.set_password, admin, "ada", "the thief's")
    assert listed(stage)[0].password_hash == "the operator's"


def test_another_tenants_user_does_not_exist(stage):
    stage.abroad.user()
    for name in ("ada", "nobody"):
        with refused(NotFound, f"There is no user {name!r}."):
            stage.write(users.set_enabled, stage.local_caller, name, False)
    with refused(Invalid, NO_NAME):
        stage.write(users.set_enabled, stage.local_caller, "\0", False)


def test_a_person_sets_no_password_but_their_own(stage):
    admin, _ = stage.admin(), stage.user("bob")
    with refused(Forbidden, "You are not allowed to do that."):
        stage.write(users.set_password, admin, "bob", "new")


def test_not_even_an_admin_creates_a_user(stage):
    with refused(Forbidden, "You are not allowed to do that."):
        stage.write(users.create, stage.admin(), "bob", Role.ADMIN, [], "not a real hash")
