import pytest

from oncegate.domain.secret import Secret
from oncegate.domain.users import name_key, new_password_fault, password_fault

SHORT, LONG, TEXT = "password_short", "password_long", "password_not_text"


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
    assert getattr(new_password_fault(Secret(password)), "code", None) == fault


def test_a_password_that_was_long_enough_in_bytes_can_still_be_tried():
    assert password_fault(Secret("四个汉字")) is None


@pytest.mark.parametrize("name", ["STRASSE", " Straße ", "ｓｔｒａｓｓｅ"])
def test_names_that_read_alike_are_one_name(name):
    assert name_key(name) == "strasse"
