"""Where a person returns to after an interruption, and which pages have a language switch."""

import re

import pyotp
import pytest

from oncegate.entrypoints.http.console.routes import routes
from oncegate.entrypoints.http.console.user_agents import describe
from tests.support.logins import PASSWORD
from tests.support.pages import Page

BROWSER = {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Site": "same-origin"}


def test_the_address_of_every_form_leads_to_a_page(ada):
    pages = {re.sub("{.*?}", "x", each.path) for each in routes if each.method == "GET"}
    targets = {re.sub("{.*?}", "x", each.path) for each in routes if each.method == "POST"}
    assert "/tasks/executions/x/deny" in targets
    for target in targets - pages:
        page, query = ada.get(target, done="nothing").headers["location"].split("?")
        assert (page in pages, target.startswith(page), query) == (True, True, "done=nothing")
    assert ada.get("/tasks/executions/x/deny").headers["location"] == "/tasks/executions/x"
    assert ada.get("/tasks/executions/x/nothing").status == 404


def test_the_login_page_sends_a_signed_in_browser_on(ada, http):
    for target, led_to in ("/tasks/audit", "/tasks/audit"), ("//elsewhere", "/tasks"):
        answer = http.get("/login", params={"next": target}, headers=BROWSER)
        assert answer.headers["location"] == led_to
    assert http.get("/login").status_code == 200
    http.cookies.clear()
    assert http.get("/login", headers=BROWSER).status_code == 200


@pytest.mark.parametrize("gate_settings", [{"require_second_factor": True}])
def test_enrolling_keeps_the_destination_and_tells_the_truth_on_a_reload(ada, http, clock):
    status = ada.get(ada.get("/tasks/audit", actor="ada").headers["location"])
    begin = status.one(**{"class": "card padded stack"})["action"]
    address = ada.post(begin, password=PASSWORD).headers["location"]
    begun = ada.get(address)
    key = begun.text(id="key")
    assert ada.get(begun.one(tag="a", lang="zh-CN")["href"]).text(id="key") == key
    form = {"ticket": begun.one(name="ticket")["value"], "code": pyotp.TOTP(key).at(clock())}
    codes = ada.post(address, form)
    assert codes.one(**{"class": "button primary"})["href"] == "/tasks/audit?actor=ada"
    assert not codes.all(tag="a", lang="en")

    headers = BROWSER | {"Referer": f"http://testserver{address}"}
    form["csrf_token"] = ada.csrf
    reloaded = Page(http.post(address, data=form, headers=headers, follow_redirects=True))
    assert "两步验证已启用" in reloaded.text(role="status")
    assert reloaded.one(id="continue")["href"] == "/tasks/audit?actor=ada"


def test_a_refused_form_switches_to_its_own_page(ada):
    refused = ada.submit("/tasks/jobs/deploy", {"param.version": "7"})
    assert refused.one(tag="a", lang="zh-CN")["href"] == "/tasks/jobs/deploy?lang=zh_CN"


def test_a_session_is_named_by_its_browser_and_system():
    webkit = "AppleWebKit/537.36 (KHTML, like Gecko)"
    chrome = f"{webkit} Chrome/130.0.0.0 Safari/537.36"
    for sent, shown in {
        f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {chrome} Edg/130.0.0.0": "Edge · Windows",
        f"Mozilla/5.0 (Linux; Android 10; K) {chrome}": "Chrome · Android",
        f"Mozilla/5.0 (iPhone; like Mac OS X) {webkit} Safari/604.1": "Safari · iPhone",
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0": "Firefox · Linux",
        "curl/8.5.0": "curl/8.5.0",
    }.items():
        assert describe(sent) == shown
