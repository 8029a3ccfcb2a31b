import re

from hypothesis import given
from hypothesis import strategies as st

from oncegate.domain.alerts import Alert, Severity

TEXT = st.text("@<>!a 日\r\n\x00\x1b\u2028", max_size=12)
LONG_TEXT = st.builds(lambda text, times: text * times, TEXT, st.sampled_from([1, 300]))


@given(LONG_TEXT, LONG_TEXT)
def test_whatever_a_job_says_its_alert_is_short_keeps_its_link_and_mentions_no_one(reason, output):
    alert = Alert("a failed", Severity.FAILURE, [reason], "/page").with_output(output)
    body = Alert.from_json(alert.to_json()).body("https://gate.invalid")
    assert len(body.encode()) <= 1800
    assert body.split("\n")[1] == "https://gate.invalid/page"
    assert not re.search("[@<][^\u200b\n]|[\r\x00\x1b\u2028]", body)


def test_without_a_public_url_an_alert_gives_a_command():
    alert = Alert("a failed", Severity.FAILURE, [], "/page", "executions show 1")
    assert alert.body(None) == "For more, run: oncegate executions show 1"
