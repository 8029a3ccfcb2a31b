"""An action does what was meant, and the page tells the truth about it."""

import pytest

from tests.support.pages import Page

JOB = "/tasks/jobs/report"


def buttons(page, *labels):
    """Those buttons in the page's order, each with whether it can be pressed."""
    found = [(each["text"].strip(), "disabled" not in each) for each in page.all(tag="button")]
    return [each for each in found if each[0] in labels]


def rotated(ada, gate, key_id, overlap):
    before = {each.key_id for each in gate.tokens.list()}
    ada.post(f"/tasks/tokens/{key_id}/rotate", overlap=overlap)
    [new] = {each.key_id for each in gate.tokens.list()} - before
    return new


def test_enable_never_takes_the_place_of_disable(ada):
    assert buttons(ada.get(JOB), "Enable", "Disable") == [("Enable", False), ("Disable", True)]
    after = ada.get(ada.post(f"{JOB}/disable").headers["location"])
    assert buttons(after, "Enable", "Disable") == [("Enable", True), ("Disable", False)]
    assert after.text(id="switched").startswith("The job has been disabled.")


def test_run_again_never_takes_the_place_of_cancel(ada, gate):
    run, both = f"/tasks/executions/{gate.trigger('report').id}", ("Run again", "Cancel")
    assert buttons(ada.get(run), *both) == [("Run again", False), ("Cancel", True)]
    ada.post(f"{run}/cancel")
    assert buttons(ada.get(run), *both) == [("Run again", True), ("Cancel", False)]


def test_run_again_says_why_it_is_not_offered(ada, gate, tmp_path):
    file = tmp_path / "passing.toml"
    file.write_text('[jobs.passing]\ncommand = "true"\n[jobs.staying]\ncommand = "true"')
    gate.jobs.apply(file)
    run = gate.executions.cancel(gate.trigger("passing").id).id
    gate.jobs.disable("passing")
    disabled = ada.get(f"/tasks/executions/{run}")
    file.write_text('[jobs.staying]\ncommand = "true"')
    gate.jobs.apply(file, prune=True)
    pruned = ada.get(f"/tasks/executions/{run}")
    for page, why in (disabled, "is disabled"), (pruned, "no longer there"):
        assert buttons(page, "Run again") == [("Run again", False)]
        assert why in page.text(id="no-rerun")


def test_all_that_disabling_changes_on_a_jobs_page_is_live(ada, gate):
    def live():
        page = ada.get(JOB)
        return {each["id"]: each["text"] for each in page.all(**{"data-live": None})}

    before = live()
    gate.jobs.disable("report")
    after = live()
    assert {part for part in after if after[part] != before[part]} >= {
        "status",
        "definition",
        "start",
    }


def test_both_dialogs_of_a_rotation_give_the_true_end(ada, gate):
    old = gate.tokens.create("ci", scopes="metrics:read", expires="3d")
    end = f"{gate.tokens.list()[0].expires_at:%Y-%m-%d %H:%M:%S}"
    asked = ada.get("/tasks/tokens")
    assert [asked.text(value=each) for each in ("1d", "7d")] == ["After a day", "When it expires"]
    assert end in asked.text(id=f"rotate-{old.key_id}")
    issued = ada.post(f"/tasks/tokens/{old.key_id}/rotate", overlap="7d")
    assert f"works until: {end}" in issued.text(id="old-token")


def test_the_dialogs_name_every_token_that_will_end(ada, gate, clock):
    first = gate.tokens.create("ci", scopes="metrics:read").key_id
    second = rotated(ada, gate, first, "7d")
    third = rotated(ada, gate, second, "1s")
    clock.advance("2s")
    page = ada.get("/tasks/tokens")
    for verb in "rotate", "revoke":
        dialog = page.text(id=f"{verb}-{third}")
        assert (first[:8] in dialog, second[:8] in dialog) == (True, False)


def test_revoking_from_a_stale_list_offers_the_successor(ada, gate):
    first = gate.tokens.create("ci", scopes="metrics:read").key_id
    newest = rotated(ada, gate, rotated(ada, gate, first, ""), "")
    told = ada.post(f"/tasks/tokens/{first}/revoke").headers["location"]
    page, offer = ada.get(told), f"/tasks/tokens/{newest}/revoke"
    assert f"its successor fja_{newest[:8]}… still works" in page.text(id="heir")
    assert len(page.all(action=offer)) == 2  # there, and in its row
    ada.post(offer)
    assert not ada.get(told).all(id="heir")


@pytest.mark.parametrize(("picked", "separator"), [("(empty)", ""), (",", ",")])
def test_a_run_gets_the_chosen_value_or_the_default(ada, gate, apply, picked, separator):
    apply(
        """
        [jobs.export]
        command = "true"
        params.separator = { type = "string", choices = ["", ","], default = "," }
        params.scale = { type = "number", choices = [0.5, 1.0], default = 1 }
        """,
        name="export.toml",
    )
    page = ada.get("/tasks/jobs/export")
    assert [each["text"] for each in page.all(selected=None)] == [",", "1.0"]
    field = page.all(tag="select")[0]["name"]
    ada.submit("/tasks/jobs/export", {field: page.one(tag="option", text=picked)["value"]})
    assert gate.executions.list()[0].params == {"separator": separator, "scale": 1}


def test_every_wrong_value_is_named_at_its_field(ada):
    wrong = {"param.version": "seven", "param.replicas": "many", "param.region": "mars"}
    page = ada.submit("/tasks/jobs/deploy", wrong | {"param.key": "true"})
    assert {each["name"] for each in page.all(**{"aria-invalid": "true"})} == set(wrong)
    assert sorted(each["text"] for each in page.all(**{"class": "fault"})) == [
        "The parameter 'region' must be among the job's choices.",
        "The parameter 'replicas' must be of type integer.",
        "The parameter 'version' must match the job's pattern.",
    ]
    assert page.one(tag="a", lang="zh-CN")["href"] == "/tasks/jobs/deploy?lang=zh_CN"


def test_a_section_is_found_with_a_slash_after_its_name(ada):
    assert ada.get("/tasks/devices/").headers["location"] == "/tasks/devices"


def test_a_link_to_evidence_leads_through_signing_in_to_the_file(http):
    link = "/api/v1/admin/evidence/323e0dc2-9347-40bd-aac0-fc495aa7bb9f"
    away = http.get(link, headers={"Sec-Fetch-Mode": "navigate"})
    assert Page(http.get(away.headers["location"])).one(name="next")["value"] == link
    assert http.get(link).status_code == 401
