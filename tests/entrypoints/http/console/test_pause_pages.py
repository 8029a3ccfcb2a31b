"""Pausing and resuming through the console and the admin API."""

WHY = "Moving <b>the</b> database"


def test_every_page_shows_a_pause_until_it_is_resumed(ada, gate):
    refused = ada.post("/tasks/pauses", reason=WHY, group="finanse")
    assert (refused.status, refused.one(name="reason")["value"]) == (400, WHY)
    assert ada.post("/tasks/pauses", reason=WHY, group="finance", duration="1h").status == 303
    run = gate.trigger("report").id
    for path in "", "/overview", "/password", "/tokens", "/jobs/deploy", f"/executions/{run}":
        shown = ada.get(f"/tasks{path}").text(id="paused")
        assert shown.startswith(f"The group finance is paused: {WHY} Ends"), path

    forced = ada.submit("/tasks/jobs/report", despite_pause="on").headers["location"]
    assert "Exempted from pauses" in ada.get(forced).text()
    assert [each.waiting_for for each in gate.executions.list()] == ["worker", "pause"]

    assert ada.post("/tasks/pauses/resume", job="", group="finance").status == 303
    assert ada.get("/tasks").text(id="paused") == ""
    assert gate.executions.show(run).waiting_for == "worker"


def test_the_admin_api_pauses_passes_and_resumes(ada, http):
    def post(path, **body):
        answer = http.post(f"/api/v1/admin/{path}", json=body, headers={"X-CSRF-Token": ada.csrf})
        return answer.json()["data"]

    paused = post("pause", reason=WHY, jobs=["report"], until="2027-06-01T00:00:00Z")["pauses"]
    assert [(each["job"], each["endsAt"]) for each in paused] == [
        ("report", "2027-06-01T00:00:00Z")
    ]
    assert http.get("/api/v1/admin/status").json()["data"]["pauses"] == paused
    assert post("jobs/report/executions")["waitingFor"] == "pause"
    assert post("jobs/report/executions?despitePause=true")["waitingFor"] == "worker"
    assert post("resume") == {"ended": [], "remaining": paused}
    assert post("resume", jobs=["report"])["remaining"] == []
