"""The Overview as a page, and in the API."""

from oncegate.domain.executions import Status
from tests.support.stage import Stage


def test_it_is_calm_until_something_is_wrong_and_then_links_to_it(ada, gate, http, runtime):
    assert "Everything is all right" in ada.get("/tasks/overview").text()
    assert http.get("/api/v1/admin/status").json()["data"]["ok"] is True

    stage = Stage(runtime)
    failed = stage.finish(stage.running(), Status.FAILED)
    gate.tokens.create("erp", scopes="jobs:read", groups="ops", expires="5d")
    page = ada.get("/tasks/overview")
    assert "Everything is all right" not in page.text()
    assert "Its last run failed." in page.text()
    links = {f"/tasks/executions/{failed.id}", "/tasks/tokens?name=erp", "/tasks/jobs/report"}
    assert links <= set(page.addresses)
    assert (
        "最近一次运行失败。" in http.get("/tasks/overview", headers={"Accept-Language": "zh"}).text
    )

    found = http.get("/api/v1/admin/status").json()["data"]
    assert found["ok"] is False
    assert [(each["kind"], each["executionId"]) for each in found["concerns"]] == [
        ("failing", failed.id),
        ("expiring", None),
    ]
