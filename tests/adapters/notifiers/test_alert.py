"""Alerts, through the real Apprise, to a real mail server and to stand-ins for chat services."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from aiosmtpd.smtp import AuthResult

from oncegate.adapters.notifiers import NetworkNotifier, problem
from oncegate.domain.alerts.alerts import Alert, Severity
from oncegate.domain.jobs.receivers import AlertReceiver
from oncegate.domain.jobs.targets import SecretEnv, SecretFile
from oncegate.domain.secret import Secret
from tests.support.chats import DINGTALK_SECRET, TEAMS_URL, TOKEN, Chats, mail_server
from tests.support.receiver import DRIP, HANG, Receiver, StoredResponse
from tests.support.waiting import free_port

HOSTILE = (
    '<!channel> <@U024> @everyone @here <at user_id="all">all</at> <users/all> <b>日報</b>'
    "\r\nBcc: thief@else.invalid\r\n\r\n.\r\nRCPT TO:<thief@else.invalid>"
)
ALERT = Alert(
    "backup failed", Severity.FAILURE, ["Exit code: 3", f"Reason: {HOSTILE}"], "/tasks/executions/1"
).with_output(HOSTILE)
LINK = "https://gate.invalid/tasks/executions/1"


CHATS = {
    "slack": f"https://hooks.slack.com/services/T0/B0/{TOKEN}",
    "teams": TEAMS_URL,
    "ntfy": f"ntfys://ntfy.invalid/{TOKEN}",
    "feishu": f"feishu://{TOKEN}",
    "dingtalk": f"dingtalk://{DINGTALK_SECRET}@{TOKEN}",
    "wecom": f"wecombot://{TOKEN}",
}
MANUAL = Path(__file__).parents[3] / "docs/alerts.md"


@pytest.fixture(autouse=True)
def chats(tmp_path, monkeypatch):
    with Chats(tmp_path) as chats:
        for name, value in chats.environment.items():
            monkeypatch.setenv(name, value)
        yield chats


def send(to, deadline=120, alert=ALERT, notifier=None):
    receiver = AlertReceiver(Secret(to) if isinstance(to, str) else to)
    notifier = notifier or NetworkNotifier("https://gate.invalid", deadline)
    return notifier.send(receiver, "id", alert.to_json())


def test_every_chat_keeps_the_link_and_the_end_of_the_output(chats):
    printed = "".join(f"[{n}] *copying* _file_ (number {n}) of #30 to /srv/x\n" for n in range(30))
    alert = ALERT.with_output(f"{printed}FATAL: disk full")
    with closing(NetworkNotifier("https://gate.invalid", 120)) as notifier:
        for url in CHATS.values():
            assert send(url, alert=alert, notifier=notifier).delivered
    assert len(chats.texts) == len(CHATS)
    for text in chats.texts:
        assert text.replace("\\", "").endswith("FATAL: disk full")
        assert LINK in text.replace("\\", "")


def test_a_service_that_takes_few_lines_gets_the_end_of_the_output():
    with Receiver() as kodi:
        assert send(kodi.url.replace("http", "kodi"), alert=ALERT.with_output("a\nEND")).delivered
    assert kodi.requests[0].json()["params"]["message"].endswith("a | END")


def test_one_process_sends_beside_a_hung_send_and_is_replaced_when_it_dies():
    with (
        closing(NetworkNotifier(deadline=120)) as notifier,
        ThreadPoolExecutor() as threads,
        Receiver(HANG, 200) as receiver,
    ):
        post = partial(send, receiver.url.replace("http", "json"), notifier=notifier)
        hung = threads.submit(post)
        receiver.wait_for(1, 90)
        process, _ = notifier._sender._running
        assert post().delivered
        assert notifier._sender._running[0] is process
        process.kill()
        process.wait()
        assert post().delivered
        assert not hung.done()
        process, _ = notifier._sender._running
    assert process.poll() is not None


@pytest.mark.parametrize(
    ("rest", "advice"),
    [
        ("gate@shop.invalid:hush@127.0.0.1?to=ops@shop.invalid", "%40"),
        ("gate:hu@sh@127.0.0.1?to=ops@shop.invalid", "%40"),
        ("gate:hu/sh@127.0.0.1?to=ops@shop.invalid", "%2F"),
        ("gate:hu#sh@127.0.0.1?to=ops@shop.invalid", "%23"),
        ("gate:hush@127.0.0.1?to=root", "needs a domain"),
    ],
)
def test_a_mail_url_that_apprise_would_misread_is_refused_with_its_cause(rest, advice):
    found = problem(AlertReceiver(Secret(f"mailtos://{rest}")))
    assert advice in found
    assert send(f"mailtos://{rest}").answer == found


def test_the_manuals_mail_url_logs_in_over_tls(chats):
    logins = []

    def check(server, session, envelope, mechanism, given):
        logins.append((given.login, given.password))
        return AuthResult(success=True)

    with mail_server(tls_context=chats.tls, require_starttls=True, authenticator=check) as mailbox:
        server = urlsplit(mailbox.url).netloc
        url = re.search(r"mailtos://USER[^`]+", MANUAL.read_text())[0]
        url = url.replace("USER:PASSWORD@smtp.example.com", f"gate%40shop.invalid:a%2Fb@{server}")
        assert send(f"{url}&verify=no").delivered
    assert (logins, mailbox.recipients) == ([(b"gate@shop.invalid", b"a/b")], ["ops@example.com"])


@pytest.mark.parametrize("url", CHATS.values(), ids=CHATS)
def test_a_chat_gets_a_readable_alert_that_mentions_no_one(chats, url):
    result = send(url)
    assert result.delivered, result
    [text] = chats.texts
    for part in "backup failed", "Exit code: 3", LINK, "日報", "channel":
        assert part in text.replace("\\", "")  # Teams takes Markdown, so its text is escaped.
    assert not re.search(r"[@<][\w!@/]", text.replace("\\", ""))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("dingtalk://hushwrong", "it answered 200 with the error 300001"),
        ("wecombot://hushwrong", "it answered 200 with the error 93000"),
        ("feishu://hushwrong", "it answered 200 with the error 19001"),
        ("slack://T0/B0/hushwrong", "it answered 404"),
        ("nosuch://hushwrong", "Apprise does not accept the URL"),
    ],
)
def test_a_refusal_is_a_failure_that_keeps_the_url_secret(url, cause, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    result = send(url)
    scheme = url.partition(":")[0]
    assert (result.delivered, result.answer) == (
        False,
        f"The alert to {scheme}:// failed: {cause}.",
    )
    assert "hush" not in caplog.text + "".join(capfd.readouterr())


def test_a_mail_is_readable_and_the_output_adds_no_header(tmp_path):
    with mail_server() as mailbox:
        (tmp_path / "url").write_text(f"\ufeff{mailbox.url}\r\n")
        assert send(SecretFile(str(tmp_path / "url"))).delivered
    [mail] = mailbox.mails
    assert (mail["Subject"], mail["Bcc"]) == ("backup failed", None)
    assert mailbox.recipients == ["ops@shop.invalid"]
    for part in mail.walk():
        if not part.is_multipart():
            assert "<b>" not in part.get_content()
    lines = mail.get_body(("plain",)).get_content().splitlines()
    assert {"Exit code: 3", LINK} <= set(lines)


def test_a_mail_server_that_is_down_is_named_as_the_cause():
    result = send(f"mailto://ada:hush@127.0.0.1:{free_port()}?from=a@a.invalid&to=b@b.invalid")
    assert result.answer == "The alert to mailto:// failed: connection refused."


def test_loopback_is_not_proxied_and_a_redirect_is_not_followed():
    with Receiver(StoredResponse(307, headers={"Location": "/other"}), 200) as receiver:
        result = send(receiver.url.replace("http", "json"))
    assert "redirects are not followed" in result.answer
    assert len(receiver.requests) == 1


def test_a_send_that_never_ends_is_stopped():
    with Receiver(DRIP) as receiver:
        result = send(receiver.url.replace("http", "json"), deadline=2)
        assert all(request.over.wait(30) for request in receiver.requests)
    assert result.answer == "json:// did not answer within 2s."


@pytest.mark.parametrize("value", [None, "", "hush", "slack://hush\nslack://more"])
def test_a_missing_or_malformed_url_is_known_without_sending(monkeypatch, value):
    if value is not None:
        monkeypatch.setenv("CHAT_URL", value)
    found = problem(AlertReceiver(SecretEnv("CHAT_URL")))
    assert "CHAT_URL" in found
    assert "hush" not in found
    assert send(SecretEnv("CHAT_URL")).answer == found
