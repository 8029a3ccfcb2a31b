"""A job's changes, on its page and in the admin API."""

from tests.support.logins import PASSWORD, post_login


def test_only_a_reader_of_the_audit_log_sees_what_changed(ada, gate, http, apply):
    for stage in "staging", "<b>production":
        apply(f"jobs.ship = {{ command = 'echo {stage}', env.KEY = 'key-{stage}' }}")
    page = http.get("/tasks/jobs/ship").text
    assert ("echo staging" in page, "A secret value has changed." in page) == (True, True)
    assert ("<b>production" in page, "key-staging" in page) == (False, False)
    latest, first = http.get("/api/v1/admin/jobs/ship/history").json()["data"]["changes"]
    assert (latest["differences"][0]["old"], first["action"]) == ("echo staging", "job.create")
    gate.users.create("vera", role="viewer", password=PASSWORD, all_jobs=True)
    http.cookies.clear()
    post_login(http, "vera")
    page = http.get("/tasks/jobs/ship")
    assert (page.status_code, "echo staging" in page.text) == (200, False)
    assert http.get("/api/v1/admin/jobs/ship/history").status_code == 403
