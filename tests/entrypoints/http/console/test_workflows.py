"""A workflow's page, and its steps' pages."""

from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.params import Param
from oncegate.domain.jobs.rules import Overlap
from oncegate.domain.runs.executions import Status
from oncegate.entrypoints.http.console import graph
from oncegate.usecases.workflows.progress import StepProgress
from tests.support.driver import Driver, definition
from tests.support.flows import DIAMOND, each, flow, step, steps_of, work
from tests.support.logins import PASSWORD, post_login


def test_a_line_that_skips_a_layer_passes_beside_its_steps():
    steps = {**DIAMOND, "d": step(after="a b c")}
    top, middle, bottom = graph.layers([StepProgress(*pair, None, False) for pair in steps.items()])
    assert [(cell.name, bool(cell.step)) for cell in middle.cells] == [
        ("b", True),
        ("c", True),
        ("a", False),
    ]
    assert (top.edges, {start for start, _ in middle.edges}) == ([], {50})
    assert {start for start, _ in bottom.edges} == {end for _, end in middle.edges}


def test_the_graph_links_each_step_and_the_failed_ones_can_be_rerun(ada, http, runtime):
    driver = Driver(runtime)
    driver.apply(definition("task"), flow("flow", DIAMOND), source="flows.toml")
    workflow = driver.run("flow")
    work(driver, failing={"c"}, a={"note": "<b>"})
    path, steps = f"/tasks/executions/{workflow.id}", steps_of(driver, workflow)
    page = http.get(path).text
    assert all(f'href="/tasks/executions/{each.id}"' in page for each in steps.values())
    first = http.get(f"/tasks/executions/{steps['a'].id}").text
    assert (f'href="{path}"' in first, "&lt;b&gt;" in first) == (True, True)
    form = {"csrf_token": http.cookies["oncegate_csrf"], "key": "again-0001", "failed": ""}
    assert http.post(f"{path}/rerun", data=form).status_code == 303
    assert work(driver) == ["c", "d"]


def test_a_fan_out_is_one_node_that_opens_into_items_to_filter(ada, gate, http, runtime):
    driver = Driver(runtime)
    cities = each(["<Lyon>", "Oslo", "Turin"], "bill", max_parallel=1, city="<item")
    driver.apply(definition("bill", params=(Param("city"),)), flow("flow", {"bill": cities}))
    workflow = driver.run("flow")
    driver.finish(*driver.claim(), Status.FAILED)
    path = f"/tasks/executions/{steps_of(driver, workflow)['bill'].id}"
    page = http.get(f"/tasks/executions/{workflow.id}").text
    assert (page.count('class="step '), path in page, "1 of 3 items" in page) == (1, True, True)
    names = ["&lt;Lyon&gt;", "Oslo", "Turin"]
    for query, listed in (
        ("", names),
        ("status=ANY_FAILURE", names[:1]),
        ("status=NOT_STARTED", ["Turin"]),
        ("value=OSL", ["Oslo"]),
    ):
        page = http.get(f"{path}?{query}").text
        assert [name for name in names if name in page] == listed
    gate.users.create("sam", role="viewer", password=PASSWORD, jobs="flow")
    post_login(http, "sam")
    assert "3 items" not in http.get(f"/tasks/executions/{workflow.id}").text
    assert http.get(path.replace("/tasks", "/api/v1/admin") + "/items").status_code == 404


def test_a_person_sees_only_the_side_that_their_grant_covers(ada, gate, http, runtime):
    driver = Driver(runtime)
    driver.apply(definition("task"), flow("flow", DIAMOND), source="flows.toml")
    workflow = driver.run("flow")
    a = steps_of(driver, workflow)["a"]
    for job, shown, hidden in ("flow", workflow, a), ("task", a, workflow):
        gate.users.create(f"sees-{job}", role="viewer", password=PASSWORD, jobs=job)
        post_login(http, f"sees-{job}")
        page = http.get(f"/tasks/executions/{shown.id}")
        assert (page.status_code, hidden.id in page.text) == (200, False)
        steps = http.get(f"/api/v1/admin/executions/{shown.id}").json()["data"]["steps"]
        assert all(each["hidden"] and not each["id"] and not each["status"] for each in steps)


def test_a_step_does_not_name_a_job_outside_the_grant(gate, http, runtime):
    driver = Driver(runtime)
    steps = {"a": step("report"), "b": step("payroll", bank="zurich")}
    monthly = flow("monthly", steps, approval=Approval(("sam",)))
    payroll = definition("payroll", params=(Param("bank"),))
    driver.apply(definition("report"), payroll, monthly, source="flows.toml")
    waiting = driver.run("monthly").id
    gate.users.create("sam", role="operator", password=PASSWORD, jobs="monthly")
    post_login(http, "sam")
    api = "/api/v1/admin"
    definitions = "/tasks/jobs/monthly", f"/tasks/executions/{waiting}", f"{api}/jobs/monthly"
    for granted in ["report"], ["report", "payroll"]:
        gate.users.update("sam", jobs=["monthly", *granted])
        for path in *definitions, f"{api}/approvals", f"{api}/executions/{waiting}":
            text = http.get(path).text
            assert [job for job in ("report", "payroll") if job in text] == granted, path
            assert "payroll" in granted or "zurich" not in text, path


def test_a_jobs_page_has_words_for_a_workflow_and_for_every_overlap(ada, http, runtime):
    flows = [flow(overlap.value, DIAMOND, overlap=overlap) for overlap in Overlap]
    Driver(runtime).apply(definition("task"), *flows, source="flows.toml")
    for overlap in Overlap:
        page = http.get(f"/tasks/jobs/{overlap}")
        assert (page.status_code, "<code>task</code>" in page.text) == (200, True)


def test_a_step_does_not_name_a_workflow_outside_the_grant(gate, http, runtime):
    driver, task = Driver(runtime), definition("task", approval=Approval(("sam",)))
    driver.apply(task, flow("takeover", {"a": step()}), source="flows.toml")
    cancelled, waiting = driver.run("takeover"), driver.run("takeover")
    driver.cancel(cancelled)
    gate.users.create("sam", role="operator", password=PASSWORD, jobs="task")
    post_login(http, "sam")
    own = [f"/executions/{steps_of(driver, each)['a'].id}" for each in (cancelled, waiting)]
    paths = [
        root + path
        for root in ("/tasks", "/api/v1/admin")
        for path in (*own, "/executions", "/approvals")
    ]
    paths += "/tasks/overview", "/api/v1/admin/status"
    assert [path for path in paths if "takeover" in http.get(path).raise_for_status().text] == []
    gate.users.update("sam", jobs=["task", "takeover"])
    assert "workflow:takeover" in http.get(f"/api/v1/admin{own[0]}").text
