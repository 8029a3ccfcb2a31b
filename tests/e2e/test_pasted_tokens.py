"""A token that is pasted into a search field, in Chromium."""

import pytest
from playwright.sync_api import expect

from oncegate import Gate
from tests.e2e.test_console import CHROMIUM, browser, visit  # noqa: F401
from tests.support.logins import PASSWORD

pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"), pytest.mark.timeout(420)]


def test_a_pasted_token_is_cut_to_its_key_id_before_it_is_sent(browser, home):  # noqa: F811
    with Gate.open(home, worker=False) as gate:
        gate.users.create("ada", role="admin", password=PASSWORD, can="tokens:read")
        issued = gate.tokens.create("billing", scopes="metrics:read")
    with visit(browser, home) as page:
        page.get_by_label("User name").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        sent = []
        page.on("request", lambda request: sent.append(request.url))
        for path, name in ("audit", "target"), ("tokens", "account"), ("tokens", "name"):
            page.goto(f"tasks/{path}?{name}=x")  # A filter that is set is not folded away.
            page.fill(f"input[name={name}]", f" {issued.token} ")
            with page.expect_navigation():
                page.keyboard.press("Enter")
            expect(page.locator(f"input[name={name}]")).to_have_value(issued.key_id)
        expect(page.get_by_role("table")).to_contain_text("billing")
    assert issued.token[-43:] not in " ".join(sent)
