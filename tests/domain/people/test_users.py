from datetime import UTC, datetime

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.errors import Invalid
from oncegate.domain.people.users import (
    User,
    is_from_sso,
    name_key,
    new_password_fault,
    password_fault,
    shown_name,
)
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from tests.support.refusals import english, refused

SHORT = "A password needs at least 12 characters."
LONG = (
    "That password is too long. There is room for 72 English letters, "
    "or fewer of other scripts: 24 Chinese characters."
)
TEXT = "A password must be valid text, without control characters."
ADA = User("id", "a", "ada", Role.ADMIN, "a hash", frozenset(), datetime(2027, 1, 4, tzinfo=UTC))


@pytest.mark.parametrize(
    ("password", "fault"),
    [
        ("x" * 12, None),
        ("x" * 72, None),
        ("汉" * 24, None),
        ("汉" * 11, SHORT),
        ("x" * 11, SHORT),
        ("x" * 71 + "é", LONG),
        ("x" * 12 + "\0", TEXT),
        ("x" * 12 + "\udce9", TEXT),
    ],
)
def test_a_password_is_what_bcrypt_can_take_whole(password, fault):
    assert english(new_password_fault(Secret(password))) == fault


def test_a_password_that_was_long_enough_in_bytes_can_still_be_tried():
    assert password_fault(Secret("四个汉字")) is None


@pytest.mark.parametrize("name", ["STRASSE", " Straße ", "ｓｔｒａｓｓｅ"])
def test_names_that_read_alike_are_one_name(name):
    assert name_key(name) == "strasse"


def test_a_name_from_single_sign_on_has_both_its_prefix_and_its_digest():
    assert is_from_sso("sso:ada~0123456789ab")
    assert not any(map(is_from_sso, ["ada", "sso:ada", "ada~0123456789ab"]))


@pytest.mark.parametrize(
    ("actor", "shown"),
    [
        ("ada", "ada"),
        ("admin:ada", "ada"),
        ("sso:ada~0123456789ab", "ada (SSO)"),
        ("admin:sso:ada~0123456789ab", "ada (SSO)"),
        ("gate:sso", "gate:sso"),
        ("admin:gate:sso", "admin:gate:sso"),
    ],
)
def test_a_name_is_shown_short_but_never_as_another_kind_of_actor(actor, shown):
    assert shown_name(actor) == shown


def test_a_user_acts_only_while_enabled_in_their_own_role_and_generation():
    assert ADA.acts_as(Role.ADMIN, 0)
    assert not ADA.acts_as(Role.BUYER, 0)
    assert not ADA.acts_as(Role.ADMIN, 1)
    assert not replace(ADA, enabled=False).acts_as(Role.ADMIN, 0)


def test_a_person_from_single_sign_on_cannot_be_given_a_password():
    with refused(Invalid, "A person from single sign-on has no password here."):
        replace(ADA, password_hash=None).set_password("a hash")
