"""What the pages about tokens say when something is mistyped or out of date."""

TOKEN = {"name": "ci", "scope": "jobs:read"}
MISSPELT = "No job is in the group 'finanse' yet; did you mean 'finance'?"


def test_a_group_without_jobs_is_granted_only_once_confirmed(ada, gate):
    refused = ada.submit("/tasks/tokens/new", TOKEN, more_groups="finance\r\nfinanse")
    assert f"{MISSPELT} Correct it" in refused.text(role="alert")
    assert (len(refused.all(name="future_groups")), gate.tokens.list()) == (1, [])
    ada.submit("/tasks/tokens/new", TOKEN, more_groups="finanse", future_groups="on")
    assert gate.tokens.list()[0].groups == ["finanse"]


def test_the_api_remarks_on_the_same_groups(ada, http):
    body = {"name": "ci", "scopes": ["jobs:read"], "groups": ["finance", "finanse", "zoo"]}
    csrf = {"X-CSRF-Token": http.cookies["oncegate_csrf"]}
    issued = http.post("/api/v1/admin/tokens", json=body, headers=csrf).json()["data"]
    assert issued["remarks"] == [MISSPELT, "No job is in the group 'zoo' yet."]


def test_a_bare_expiry_suggests_days(ada):
    refused = ada.submit("/tasks/tokens/new", TOKEN, job="report", expires="90")
    assert "did you mean '90d'?" in refused.text(role="alert")


def test_every_group_of_a_long_grant_is_labelled(ada, gate):
    gate.tokens.create("ci", scopes="jobs:read", groups=[*"abcde"])
    assert "2 more Group d Group e" in ada.get("/tasks/tokens").text(tag="tbody")


def test_a_rotation_names_both_tokens_and_a_stale_one_shows_the_list(ada, gate):
    old = gate.tokens.create("ci", scopes="metrics:read")
    ends = f"works until: {old.expires_at:%Y-%m-%d %H:%M:%S} UTC"
    assert f"{old.prefix}…, and {ends}" in ada.get("/tasks/tokens").text(id=f"rotate-{old.key_id}")
    issued = ada.post(f"/tasks/tokens/{old.key_id}/rotate")
    assert issued.text(id="new-token").endswith(f"{issued.text(id='secret')[:12]}…, {ends}")
    stale = ada.post(f"/tasks/tokens/{old.key_id}/rotate")
    assert (stale.status, "already been rotated" in stale.text(role="alert")) == (409, True)
    assert "Rotated" in stale.text(tag="tbody")
