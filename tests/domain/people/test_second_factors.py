import re
import secrets
from datetime import UTC, datetime, timedelta

from oncegate.domain.errors import RateLimited
from oncegate.domain.people.second_factors import (
    SecondFactor,
    acceptable_steps,
    new_recovery_codes,
    normalized,
    recovery_digests,
)
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace

NOW = datetime.fromtimestamp(30 * 1000, UTC)
FACTOR = SecondFactor("id-1", "default", NOW, 990, frozenset("ab"))


def pause(factor, now=NOW):
    try:
        factor.require_unpaused(now)
    except RateLimited as refusal:
        return refusal.retry_after
    return 0


def test_a_code_counts_for_its_own_step_and_the_two_beside_it_and_never_for_a_used_one():
    for seconds in 0, 29:
        assert acceptable_steps(NOW + timedelta(seconds=seconds)) == [1001, 1000, 999]
    assert acceptable_steps(NOW, after=1000) == [1001]


def test_the_fifth_wrong_code_starts_a_pause_that_doubles_up_to_an_hour():
    factor, pauses = FACTOR, []
    for _ in range(100):
        pauses.append(pause(factor := factor.count_wrong_code(NOW)))
    assert pauses == [0, 0, 0, 0, 30, 60, 120, 240, 480, 960, 1920] + [3600] * 89
    assert [pause(factor, NOW + timedelta(seconds=each)) for each in (3599, 3600)] == [1, 0]


def test_a_right_code_is_used_up_and_clears_the_wrong_ones():
    tried = replace(FACTOR, wrong_codes=5, paused_until=NOW)
    assert tried.use_step(1000) == replace(FACTOR, last_step=1000)
    assert tried.use_recovery_code("a") == replace(FACTOR, recovery_digests={"b"})


def test_codes_are_taken_as_people_type_them():
    assert normalized(Secret(" \uff11\uff12 3\u3000AB-cd\n")) == Secret("123abcd")


def test_there_are_ten_recovery_codes_of_120_bits():
    codes = new_recovery_codes(secrets.token_bytes)
    assert all(re.fullmatch("[a-z2-7]{4}(-[a-z2-7]{4}){5}", code.value) for code in codes)
    assert len(recovery_digests(codes)) == 10
