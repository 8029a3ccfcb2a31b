"""A workflow's page, and its steps' pages."""

from oncegate.entrypoints.http.console import graph
from oncegate.usecases.progress import StepProgress
from tests.support.flows import DIAMOND, flow, step, steps_of, work
from tests.support.logins import PASSWORD, post_login
from tests.support.stage import Stage, definition


def test_a_line_that_skips_a_layer_passes_beside_its_steps():
    steps = {**DIAMOND, "d": step(after="a b c")}
    top, middle, bottom = graph.layers([StepProgress(*each, None, False) for each in steps.items()])
    assert [(cell.name, bool(cell.step)) for cell in middle.cells] == [
        ("b", True),
        ("c", True),
        ("a", False),
    ]
    assert (top.edges, {start for start, _ in middle.edges}) == ([], {50})
    assert {start for start, _ in bottom.edges} == {end for _, end in middle.edges}


def test_the_graph_links_each_step_and_the_failed_ones_can_be_rerun(ada, http, runtime):
    stage = Stage(runtime)
    stage.apply(definition("task"), flow("flow", DIAMOND), source="flows.toml")
    workflow = stage.run("flow")
    work(stage, failing={"c"}, a={"note": "<b>"})
    path, steps = f"/tasks/executions/{workflow.id}", steps_of(stage, workflow)
    page = http.get(path).text
    assert all(f'href="/tasks/executions/{each.id}"' in page for each in steps.values())
    first = http.get(f"/tasks/executions/{steps['a'].id}").text
    assert (f'href="{path}"' in first, "&lt;b&gt;" in first) == (True, True)
    form = {"csrf_token": http.cookies["oncegate_csrf"], "key": "again-0001", "failed": ""}
    assert http.post(f"{path}/rerun", data=form).status_code == 303
    assert work(stage) == ["c", "d"]


def test_a_person_sees_only_the_side_that_their_grant_covers(ada, gate, http, runtime):
    stage = Stage(runtime)
    stage.apply(definition("task"), flow("flow", DIAMOND), source="flows.toml")
    workflow = stage.run("flow")
    a = steps_of(stage, workflow)["a"]
    for job, shown, hidden in ("flow", workflow, a), ("task", a, workflow):
        gate.users.create(f"sees-{job}", role="viewer", password=PASSWORD, jobs=job)
        post_login(http, f"sees-{job}")
        page = http.get(f"/tasks/executions/{shown.id}")
        assert (page.status_code, hidden.id in page.text) == (200, False)
        steps = http.get(f"/api/v1/admin/executions/{shown.id}").json()["data"]["steps"]
        assert all(each["hidden"] and not each["id"] and not each["status"] for each in steps)
