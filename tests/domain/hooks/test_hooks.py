from datetime import UTC, datetime, timedelta

from oncegate.domain.errors import Conflict, Invalid
from oncegate.domain.hooks.hooks import Hook, given_secret
from oncegate.domain.secret import Secret
from tests.support.refusals import refused

NOW, HOUR = datetime(2027, 1, 4, tzinfo=UTC), timedelta(hours=1)
HOOK = Hook("0" * 32, "default", "shop", "github", NOW)


def working(hook, now=NOW):
    return [number for number in range(5) if hook.accepts(number, now)]


def test_only_the_newest_secret_works_and_during_an_overlap_the_one_before():
    assert (working(HOOK), working(HOOK.rotate(None, NOW))) == ([1], [2])
    twice = HOOK.rotate(HOUR, NOW).rotate(HOUR, NOW)
    assert working(twice, NOW + HOUR - timedelta.resolution) == [2, 3]
    assert (working(twice, NOW + HOUR), working(twice.rotate(None, NOW))) == ([3], [4])


def test_a_revoked_hook_has_no_secret_for_good():
    revoked = HOOK.rotate(HOUR, NOW).revoke(NOW)
    assert (HOOK.status, revoked.status, revoked.overlap_ends_at) == ("ACTIVE", "REVOKED", None)
    assert (working(revoked), revoked.revoke(NOW + HOUR)) == ([], revoked)
    with refused(Conflict, "The hook has been revoked; create a new one with the same name."):
        revoked.rotate(None, NOW)


def test_a_chosen_secret_is_one_line_that_is_too_long_to_guess():
    for text in "a" * 16, "a" * 1000:
        assert given_secret(Secret(f" {text}\n")) == Secret(text)
    for text in " " + "a" * 15, "a" * 1001, "a" * 16 + "\nb":
        with refused(Invalid, "A hook's secret is one line of 16 to 1000 characters."):
            given_secret(Secret(text))
