import pytest

from oncegate.adapters.passwords import BcryptPasswords
from oncegate.domain.secret import Secret


@pytest.mark.parametrize(
    ("password", "common"),
    [
        ("1q2w3e4r5t6y", True),
        ("123456789012", True),
        ("zyxwvutsrqpon", True),
        ("77777777777777777", True),
        ("Password123456", True),
        ("qwertyuiop12!", True),
        ("passwordpassword", True),
        ("password of the day", False),
        ("840291756302", False),
    ],
)
def test_padding_does_not_make_a_common_password_rare(password, common):
    assert BcryptPasswords(4).is_common(Secret(password)) is common
