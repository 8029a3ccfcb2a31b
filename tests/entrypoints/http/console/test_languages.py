import re
from importlib.resources import files

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from oncegate.domain.alerts.deliveries import SendResult
from oncegate.domain.jobs.approvals import Verdict
from oncegate.domain.jobs.params import ParamType
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.messages import message
from oncegate.domain.secret import Secret
from oncegate.entrypoints.http.console.languages import translated
from oncegate.entrypoints.http.console.pages import environment
from oncegate.usecases.alerts import deliveries
from tests.support.driver import Driver
from tests.support.logins import PASSWORD, post_login
from tests.support.messages import ROOT, messages
from tests.support.pages import Page, Visitor

CONSOLE = files("oncegate.entrypoints.http.console")


def entries(catalogue):
    for file in (CONSOLE / "locales").glob(f"{catalogue}*.zh_CN.po"):
        with file.open("rb") as source:
            yield from (each for each in read_po(source, abort_invalid=True) if each.id)


def blanks(text):
    return set(re.findall(r"%\(\w+\)s", text))


def test_the_catalogue_translates_every_message_and_no_other():
    methods, strict = [("**.py", "python"), ("**.html", "jinja2")], {"**.html": {"silent": "no"}}
    used = {found[2] for found in extract_from_dir(str(CONSOLE), methods, strict)}
    catalogue = list(entries("pages"))
    assert {each.id for each in catalogue} == {m if isinstance(m, str) else m[:2] for m in used}
    for each in catalogue:
        english, chinese = (x if isinstance(x, str) else x[-1] for x in (each.id, each.string))
        assert re.search("[一-鿿]", chinese), english
        assert blanks(chinese) == blanks(english)
        assert not each.fuzzy


def test_every_refusal_and_reason_is_translated_by_its_code():
    used = set(messages())
    catalogue = {each.id: each.string for each in entries("messages")}
    assert sorted(code for code, _ in used) == sorted(catalogue)
    for code, english in used:
        assert re.search("[一-鿿]", catalogue[code]), code
        assert blanks(catalogue[code]) <= blanks(english), code


def test_a_reason_is_translated_whatever_its_english_says():
    reworded = message("command_exited", "Exit status %(code)s!", code=3)
    assert translated(reworded, "zh_CN") == "命令已退出，退出码为 3。"
    assert translated(reworded, "en") == "Exit status 3!"
    assert translated("Cancelled while it ran.", "zh_CN") == "Cancelled while it ran."


@pytest.mark.parametrize(
    ("accepted", "language"),
    [
        ("", "en"),
        ("zh-CN,zh;q=0.9,en;q=0.8", "zh-CN"),
        ("en-GB, zh", "en"),
        ("de, en;q=0.5, ZH-Hans-CN ; q=0.7", "zh-CN"),
        ("zh;q=0", "en"),
        ("zh;q=much, *", "en"),
        pytest.param("en" + " " * 1000 + "x, zh", "en", id="past what is read"),
    ],
)
def test_the_browser_chooses_the_language(http, accepted, language):
    page = Page(http.get("/login", headers={"Accept-Language": accepted}))
    assert page.one(tag="html")["lang"] == language


def test_a_strangers_cookies_are_never_unquoted(http):
    for value, language in ("zh_CN", "zh-CN"), (r'"zh\137CN"', "en"):
        page = Page(http.get("/login", headers={"Cookie": f"oncegate_language={value}"}))
        assert page.one(tag="html")["lang"] == language


def test_the_switch_keeps_the_page_outranks_the_browser_and_lasts(ada):
    ada.client.headers["Accept-Language"] = "en"
    switched = ada.get(ada.get("/tasks", name="report").one(tag="a", lang="zh-CN")["href"])
    assert switched.one(name="name")["value"] == "report"
    assert "每周一至周五 09:00" in switched.text()
    later = ada.get("/tasks/devices")
    assert later.text(tag="h1") == "设备"
    assert ada.get(later.one(tag="a", lang="en")["href"]).text(tag="h1") == "Devices"


def test_the_refusals_that_forms_meet_are_in_chinese(ada, gate):
    ada.client.headers["Accept-Language"] = "zh-CN"
    gate.jobs.disable("report")
    revoked, rotated = (gate.tokens.create("ci", scopes="metrics:read").key_id for _ in range(2))
    gate.tokens.revoke(revoked)
    gate.tokens.rotate(rotated)
    run, token = {"param.version": "v1"}, {"name": "ci", "scope": "metrics:read"}
    ada.post("/tasks/jobs/deploy", run, key="used-already")
    ada.post("/tasks/tokens/new", token, key="used-already")
    mistakes = {
        "/jobs/report": [{}],
        "/jobs/reprot": [{}],
        "/jobs/deploy": [
            {},
            {"param.version": "7"},
            run | {"param.replicas": "x"},
            run | {"param.region": "x"},
            {"param.version": "v2", "key": "used-already"},
            {"param.version": "v" * 70_000},
            {"csrf_token": "stale"},
        ],
        "/executions/0/cancel": [{}],
        "/tokens/new": [
            token | {name: value}
            for name, values in {
                "name": [" "],
                "scope": [[], "jobs:read"],
                "job": ["zzz"],
                "expires": ["soon", "2w", "0s"],
                "addresses": ["192.0.2.1/24"],
                "read_limit": ["x", "0"],
                "key": ["used-already"],
            }.items()
            for value in values
        ],
        f"/tokens/{revoked}/rotate": [{}],
        f"/tokens/{rotated}/rotate": [{}],
        "/password": [
            {"new": "x"},
            {"current": PASSWORD, "new": "x", "again": "x"},
            {"current": PASSWORD, "new": "password1234", "again": "password1234"},
            *[{"current": "not my password"}] * 11,
        ],
    }
    pages = [
        ada.post(f"/tasks{path}", {"key": "one-showing", **fields})
        for path, forms in mistakes.items()
        for fields in forms
    ]
    pages += [Page(post_login(ada.client, password="not my password")), ada.get("/tasks/nowhere")]
    gate.users.set_permissions("ada", [])
    pages += [ada.get("/tasks/tokens")]
    assert 429 in {page.status for page in pages}
    for page in pages:
        assert not re.search("[A-Za-z]+ [a-z]+", page.text(role="alert"))


def test_an_unforeseen_refusal_is_named_in_chinese_and_keeps_its_cause(ada):
    alert = ada.get("/tasks/executions", status="x", lang="zh_CN").text(role="alert")
    assert alert.startswith("请求无效：The status 'x' is not one of")


def test_every_audit_action_and_parameter_type_has_a_chinese_name():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "usecases").rglob("*.py"))
    actions = {f"execution.{verdict}" for verdict in Verdict}
    actions |= set(re.findall(r'"([a-z]+\.[a-z_]+)"', source))
    assert {"user.login", "db.restore"} < actions
    words = environment("zh_CN").get_template("words.html").module
    for name in *map(words.action, actions), *map(words.param_type, ParamType):
        assert re.search("[一-鿿]", name), name


def test_starters_types_and_actions_are_shown_in_chinese(ada):
    text = ada.get("/tasks/jobs/deploy", access=1, lang="zh_CN").text()
    assert "角色 admin，全部任务" in text
    assert "replicas 整数" in text
    assert "用户登录 user.login" in ada.get("/tasks/audit").text()


def test_a_receivers_answer_is_in_chinese(gate, http, runtime):
    driver = Driver(runtime)
    driver.job(notify=[Webhook(Secret("https://a.invalid"), "HOOK_SECRET")])
    ended = driver.finish(driver.running())
    [(dispatch, _)] = driver.write(deliveries.take_due, 9)
    result = SendResult(False, message("request_not_made", "Not made: %(kind)s.", kind="OSError"))
    driver.write(lambda tx: tx.deliveries.save(dispatch.first.settle(result, tx.now)))
    ada = Visitor(gate, http)
    for path in "overview", "jobs/report", f"executions/{ended.id}":
        text = ada.get(f"/tasks/{path}", lang="zh_CN").text()
        assert translated(result.answer, "zh_CN") in text
        assert "Not made" not in text
