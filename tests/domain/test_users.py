import pytest

from oncegate.domain.secret import Secret
from oncegate.domain.users import name_key, password_fault

LENGTH = "A password must be 12 to 72 bytes long in UTF-8."
TEXT = "A password must be valid text, without control characters."


@pytest.mark.parametrize(
    ("password", "fault"),
    [
        ("x" * 12, None),
        ("x" * 72, None),
        ("四个汉字", None),
        ("x" * 11, LENGTH),
        ("x" * 71 + "é", LENGTH),
        ("x" * 12 + "\0", TEXT),
        ("x" * 12 + "\udce9", TEXT),
    ],
)
def test_a_password_is_what_bcrypt_can_take_whole(password, fault):
    assert password_fault(Secret(password)) == fault


@pytest.mark.parametrize("name", ["STRASSE", " Straße ", "ｓｔｒａｓｓｅ"])
def test_names_that_read_alike_are_one_name(name):
    assert name_key(name) == "strasse"
