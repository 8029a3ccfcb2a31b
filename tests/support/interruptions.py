"""What interrupts a person in the middle of a task in the browser."""

from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from tests.support.logins import PASSWORD


def interrupt(page, unchanged=lambda: None, sign_in=None):
    """Reload, leave and come Back, switch the language and back, and outlive the session.

    After each, the tab must be on the same page, and `unchanged()` must pass. That check also runs
    in the other language, so it should find elements by selector. `sign_in(page)` fills in the
    login form, as ada by default.
    """
    before = place(page)
    for step in WITHIN_A_SESSION:
        step(page)
        assert place(page) == before, step.__name__
        unchanged()
    expire_session(page)
    page.reload()
    (sign_in or sign_in_as)(page)
    assert place(page) == before, "expire_session"
    unchanged()


def place(page):
    """The tab's path and query, without the language or a notice."""
    address = urlsplit(page.url)
    return address.path, {k: v for k, v in parse_qsl(address.query) if k not in ("lang", "done")}


def reload(page):
    page.reload()


def leave_and_come_back(page):
    address = page.url
    page.goto("logout")  # This page only asks, and everyone who is signed in may open it.
    page.evaluate("setTimeout(() => history.back())")
    # A page that the browser restores from memory reloads itself, so wait for a fresh one.
    expect(page).to_have_url(address)
    page.wait_for_function(
        "() => document.readyState === 'complete'"
        " && performance.getEntriesByType('navigation')[0].type !== 'navigate'"
    )


def switch_language(page):
    switch = page.locator("header a[lang]")
    wanted = switch.get_attribute("lang")
    with page.expect_navigation():
        switch.click()
    expect(page.locator("html")).to_have_attribute("lang", wanted)


WITHIN_A_SESSION = reload, leave_and_come_back, switch_language, switch_language


def expire_session(page):
    """The browser drops the cookies when the session's lifetime ends."""
    for name in "oncegate_session", "oncegate_csrf":
        page.context.clear_cookies(name=name)


def sign_in_as(page, name="ada"):
    send(page, username=name, password=PASSWORD)


def send(page, **fields):
    """Fill in the page's form, press Enter and wait for the answer."""
    for name, value in fields.items():
        page.locator(f"main [name={name}]").fill(value)
    with page.expect_navigation():
        page.keyboard.press("Enter")
