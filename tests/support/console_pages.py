"""A walk through every page of the console, on a gate that uses every feature."""

import time
from contextlib import contextmanager
from types import SimpleNamespace

import pyotp
from playwright.sync_api import expect
from starlette.testclient import TestClient

from oncegate import Gate
from oncegate.domain.people.hand_overs import challenge_of
from oncegate.domain.secret import Secret
from tests.support import demo_shop
from tests.support.interruptions import send
from tests.support.logins import PASSWORD
from tests.support.receiver import Receiver
from tests.support.senders import Sender

JOBS = r"""
[pools]
warehouse = 2

[jobs.close-the-month]
group = "finance"
description = "Export, check and publish the ledger"
steps.export = { job = "export-ledger" }
steps.taxes = { job = "export-ledger", after = ["export"] }
steps.check = { job = "check-ledger", after = ["export"] }
steps.publish = { job = "export-ledger", after = ["taxes", "check"] }

[jobs.bill-the-regions]
group = "finance"
steps.export = { job = "export-ledger" }
steps.bill.job = "bill"
steps.bill.after = ["export"]
steps.bill.for_each = ["Lisbon", "Lyon", "Oslo", "Turin"]
steps.bill.params.city.from = "item"
steps.taxes = { job = "export-ledger", after = ["export"] }
steps.refunds = { job = "export-ledger", after = ["export"] }
steps.vouchers = { job = "export-ledger", after = ["export"] }
steps.subscriptions = { job = "export-ledger", after = ["export"] }
steps.fees = { job = "export-ledger", after = ["export"] }
steps.publish = { job = "export-ledger", after = ["bill", "taxes"] }

[jobs.bill]
group = "finance"
command = 'test "$ONCEGATE_PARAM_CITY" != Oslo'
params.city.required = true

[jobs.export-ledger]
group = "finance"
command = ["echo", "Exported 3,112 entries"]
pool = "warehouse"

[jobs.check-ledger]
group = "finance"
description = "Debits must equal credits"
command = 'printf "Reading 10%%\rReading 100%%\n\033[31mEntry 2041 is off by 0.02\033[0m\n"; exit 3'
notify = [{ name = "ERP", url = "RECEIVER/ledger", secret_env = "HOOK_SECRET" }]

[jobs.refund-order]
group = "customer-support"
description = "Pay an order back"
command = ["./refund.sh"]
approval = { by = ["ada"] }
params.order = { type = "integer", required = true, min = 1 }

[jobs.rebuild-search]
group = "shop"
description = "Index the catalogue after a push"
command = ["echo", "Indexed 840 products"]
on = [{ hook = "storefront-repo", when = { event = "push" } }]
"""


@contextmanager
def prepared(home):
    """The shop of `demo_shop`, with work for a server to do. Gives the ids that `stops` needs."""
    with Receiver() as receiver, Receiver(410) as gone:
        ids = SimpleNamespace(purchase=demo_shop.fill(home, receiver))
        with Gate.open(home, worker=False) as gate:
            hook = gate.hooks.create("storefront-repo", provider="github")
            (home.parent / "more.toml").write_text(JOBS.replace("RECEIVER", gone.url))
            gate.jobs.apply(home.parent / "more.toml")
            gate.trusts.create(
                "release-pipeline",
                issuer=receiver.url,
                claims={"repository": "shop/storefront", "ref": "refs/heads/main"},
                scopes="jobs:trigger",
                jobs="deploy-storefront",
            )
            with TestClient(gate.app, client=("127.0.0.1", 50000)) as http:
                for event in "issues", "push":
                    Sender(http, hook, time.time).outcome({"about": event}, event=event)
            ids.hook, ids.workflow = hook.id, gate.trigger("close-the-month").id
            ids.wide_workflow = gate.trigger("bill-the-regions").id
            ids.approval = gate.trigger("refund-order", params={"order": 88213}).id
            files = gate.executions.show(ids.purchase).evidence
            [ids.photo] = [each.id for each in files if each.file_name.endswith(".png")]
        yield ids


def stops(page, ids, language):
    """Leads *page* to each page and kind of dialog, and yields a name there."""
    page.goto(f"login?lang={language}")
    yield "sign-in"
    send(page, username="ada", password=PASSWORD)
    yield from _executions(page, ids)
    for name, path in {
        "overview": "/overview",
        "jobs": "",
        "job": "/jobs/daily-report",
        "job-receivers": "/jobs/check-ledger",
        "job-access": "/jobs/rebuild-search?access=1",
        "executions": "/executions",
        "no-match": "/executions?job=refund-order&status=LOST",
        "wrong-filter": "/executions?until=soon&cause=hook",
        "approvals": "/approvals",
        "trusts": "/trusts",
        "hooks": "/hooks",
        "hook": f"/hooks/{ids.hook}",
        "devices": "/devices",
        "workers": "/workers",
        "pauses": "/pauses",
        "guide": "/guide",
        "not-found": "/nowhere",
        "new-token": "/tokens/new",
        "audit": "/audit",
    }.items():
        page.goto(f"tasks{path}")
        yield name
    page.locator("tbody [command=show-modal]").first.click()
    yield "audit-event"
    yield from _tokens(page)
    yield from _account(page)


def _executions(page, ids):
    page.goto(f"tasks/executions/{ids.workflow}")
    expect(page.locator("#status .is-FAILED")).to_be_visible()
    yield "workflow"
    failed = page.locator("a.step.is-FAILED").get_attribute("href")
    page.goto(failed)
    expect(page.locator("#deliveries .badge.is-FAILED")).to_be_visible()
    yield "execution-failed"
    page.goto(f"{failed}/search?q=entry")
    yield "output-search"
    page.goto(f"{failed}/part?start=13")
    yield "output-part"
    page.goto(f"tasks/executions/{ids.wide_workflow}")
    expect(page.locator("#status .is-FAILED")).to_be_visible()
    yield "wide-workflow"
    page.locator("a.step:has(.item-counts)").click()
    expect(page.locator("#items tbody tr")).to_have_count(4)
    yield "fan-out"
    page.goto(f"tasks/executions/{ids.purchase}")
    expect(page.locator("#evidence img")).to_have_js_property("naturalWidth", 320)
    expect(page.locator("#deliveries .badge.is-DELIVERED")).to_be_visible()
    yield "execution-on-a-device"
    page.goto(f"tasks/evidence/{ids.photo}")
    yield "evidence"
    page.goto(f"tasks/executions/{ids.approval}")
    yield "execution-to-approve"


def _tokens(page):
    page.goto("tasks/tokens")
    yield "tokens"
    page.locator("[command=show-modal][commandfor^=rotate]").first.click()
    yield "rotate-token"
    page.locator("dialog:modal .solid").click()
    expect(page.locator("dialog:modal #secret")).to_be_visible()
    yield "token-issued"


def _account(page):
    page.goto("tasks/sessions")
    yield "sessions"
    page.goto(f"tasks/command-line?port=50000&challenge={challenge_of(Secret('verifier'))}")
    yield "command-line"
    page.goto("tasks/second-factor")
    yield "second-factor"
    send(page, password=PASSWORD)
    yield "enrolment"
    app = pyotp.TOTP(page.locator("#key").inner_text())
    send(page, code=app.now())
    yield "recovery-codes"
    page.goto("logout")
    yield "sign-out"
    page.goto("tasks/password")
    yield "password"
    new = "another phrase, just as long"
    send(page, current=PASSWORD, new=new, again=new)
    yield "password-changed"
    page.goto("login")
    send(page, username="ada", password=new)
    send(page, code="wrong")
    yield "sign-in-code"
