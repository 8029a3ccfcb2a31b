import re

from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.alerts.alerts import Alert, Severity

TEXT = st.text("@<>!a 日\r\n\x00\x1b\u2028", max_size=12)
LONG_TEXT = st.builds(lambda text, times: text * times, TEXT, st.sampled_from([1, 300]))


@given(LONG_TEXT, LONG_TEXT)
def test_whatever_a_job_says_its_alert_is_short_keeps_its_link_and_mentions_no_one(reason, output):
    alert = Alert("a failed", Severity.FAILURE, [reason], "/page").with_output(output)
    body = Alert.from_json(alert.to_json()).body("https://gate.invalid")
    assert len(body.encode()) <= 1800
    assert body.split("\n")[1] == "https://gate.invalid/page"
    assert not re.search("[@<][^\u200b\n]|[\r\x00\x1b\u2028]", body)


@given(LONG_TEXT, LONG_TEXT, st.integers(30, 1800))
def test_a_shorter_body_keeps_the_end_of_the_output(reason, output, size):
    alert = Alert("a failed", Severity.FAILURE, [reason], "/page").with_output(f"{output}\nEND")
    body = alert.body("https://gate.invalid", size)
    assert len(body.encode()) <= size
    assert body.endswith("END")


@given(st.integers(100, 1800))
def test_the_items_that_do_not_fit_are_counted(size):
    alert = Alert("a failed", Severity.FAILURE, [], items=[f"job-{n} failed" for n in range(300)])
    *named, rest = alert.body(None, size).splitlines()
    assert rest == f"And {300 - len(named)} more."


def test_without_a_public_url_an_alert_gives_a_command():
    alert = Alert("a failed", Severity.FAILURE, [], "/page", "executions show 1")
    assert alert.body(None) == "For more, run: oncegate executions show 1"
