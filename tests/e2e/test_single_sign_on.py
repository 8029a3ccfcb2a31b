"""The settings of single-sign-on.md, in Chromium, against oidc-provider-mock on loopback."""

import re
from urllib.parse import urlsplit

import httpx2
import pytest
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from oncegate import Gate
from tests.e2e.test_console import CHROMIUM, PATIENCE, browser  # noqa: F401
from tests.support import docs, processes
from tests.support.waiting import free_port

pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"), pytest.mark.timeout(420)]


def test_a_person_gets_the_mapped_role_and_loses_it(browser, home, monkeypatch):  # noqa: F811
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def serve(settings):
        (home / "oncegate.toml").write_text(settings)
        return processes.serve(home, port=port, env={"SSO_SECRET": "secret"})

    def sign_in(*groups):
        claims = {"email": "ada@example.com", "groups": groups}
        httpx2.put(f"{issuer}/users/ada", json=claims, trust_env=False).raise_for_status()
        context.clear_cookies(name="oncegate_session")
        # The gate has another name here than in `public_url`.
        page.goto(f"http://localhost:{port}/login?next=/tasks/executions")
        page.get_by_role("link", name="Use single sign-on").click()
        page.locator("input[name=sub]").first.fill("ada")
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile(f"^{url}/(tasks/executions|login/sso/callback)"))

    def role():
        me = context.request.get(f"{url}/api/v1/admin/me")
        with Gate.open(home, worker=False) as gate:
            roles = {user.name: user.role for user in gate.users.list()}
        return roles[me.json()["data"]["username"]] if me.ok else None

    def only_loopback(route):
        """The provider's page links to a style sheet on the internet."""
        local = urlsplit(route.request.url).hostname in ("127.0.0.1", "localhost")
        return route.continue_() if local else route.abort()

    with run_server_in_thread() as provider, browser.new_context(locale="en-US") as context:
        issuer = f"http://localhost:{provider.server_port}"
        settings = docs.block("single-sign-on.md", "oncegate.toml")
        settings = settings.replace("https://gate.example.com", url)
        settings = settings.replace("https://id.example.com", issuer)
        context.set_default_timeout(PATIENCE)
        context.route("**/*", only_loopback)
        page = context.new_page()
        with serve(settings):
            sign_in("staff", "sre")
            assert role() == "admin"
            sign_in("finance")
            assert role() == "operator"
        with serve(settings.replace('"finance"', '"accounts"')):
            assert role() is None
            sign_in("finance")
            expect(page.get_by_role("alert")).to_contain_text("You have no access here")
            assert role() is None
