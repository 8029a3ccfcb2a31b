"""`executions list --grep`."""

import json

from tests.support.driver import Driver


def test_it_lists_the_matches_and_says_how_to_go_on(command, runtime):
    driver = Driver(runtime)
    driver.job()
    older, fine, newer = (
        driver.finish(driver.running(), printed=text).id
        for text in (b"disk full", b"ok", b"disk full")
    )
    words = "executions", "list", "--grep", "k fu", "--limit", 1
    status, out, remark = command(*words)
    assert (status, [each in out for each in (older, fine, newer)]) == (0, [False, False, True])
    _, out, remark = command(*words, "--json", "--after", remark.split()[-1].rstrip("."))
    found = json.loads(out)
    assert ([each["id"] for each in found["records"]], found["next"], remark) == ([older], None, "")
    assert "needs --grep" in command("executions", "list", "--after", 3)[2]
