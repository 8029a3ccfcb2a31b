import errno
import hashlib
import os
import stat
import tracemalloc

import pytest

from tests.support import asgi
from tests.support.logins import device_headers, new_admin

MIB = 2**20
HEAD = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n'
NOTE = b'--b\r\nContent-Disposition: form-data; name="note"\r\n\r\nhello\r\n'
END = b"\r\n--b--\r\n"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 2000
SCRIPT = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


@pytest.fixture
def till(gate, apply):
    apply('[jobs.report]\ncommand = ["true"]')
    return gate.devices.issue("till", jobs="report")


@pytest.fixture
def path(gate, till):
    return f"/api/v1/device/executions/{gate.trigger('report').id}/evidence"


@pytest.fixture
def send(gate, till, path):
    def send(chunks, kind="multipart/form-data; boundary=b", **more):
        headers = device_headers(till) | {"Content-Type": kind} | more
        return asgi.ask(gate.app, "POST", path, headers.items(), chunks)

    return send


@pytest.fixture
def files(runtime):
    return lambda: [each for each in runtime.settings.evidence_dir.rglob("*") if each.is_file()]


def test_an_upload_answers_201_and_its_repeat_200(http, till, path, files):
    first, again = (
        http.post(path, files={"file": (name, PNG)}, headers=device_headers(till))
        for name in ("../收据 1.png", "other.png")
    )
    data = first.json()["data"]
    assert (first.status_code, again.status_code, again.json()["data"]) == (201, 200, data)
    assert (data["size"], data["fileName"]) == (len(PNG), "收据 1.png")
    [kept] = files()
    assert kept.name == data["sha256"] == hashlib.sha256(PNG).hexdigest()
    assert (kept.read_bytes(), stat.S_IMODE(kept.stat().st_mode)) == (PNG, 0o600)


def test_a_body_may_be_cut_anywhere_and_hold_other_fields(send, files):
    content = b"almost\r\n--\r\n--a boundary\r"
    body = NOTE + HEAD.replace(b"Content-D", b"CONTENT-d") + content + b"\r\n" + NOTE + END[2:]
    answer = send(body[at : at + 1] for at in range(len(body)))
    assert (answer.envelope["data"]["fileName"], files()[0].read_bytes()) == ("a.bin", content)


def test_exactly_25_mib_go_through_in_flat_memory(send, files):
    piece = bytes(MIB // 4)
    too_large = send([HEAD, *[piece] * 100, b"!", END])
    assert (too_large.status, too_large.envelope["detail"]) == (
        413,
        "The file is larger than 25 MiB.",
    )
    assert files() == []
    tracemalloc.start()
    try:
        answer, peak = send([HEAD, *[piece] * 100, END]), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert answer.envelope["data"]["size"] == files()[0].stat().st_size == 25 * MIB
    assert peak < 4 * MIB


def test_what_the_headers_rule_out_is_not_read(gate, send, files):
    answers = [
        send([HEAD], **{"Content-Length": str(26 * MIB)}),
        send([HEAD], "image/png"),
        send([HEAD], "multipart/form-data"),
        send([HEAD], "multipart/form-data; boundary=" + "b" * 5000),
    ]
    assert [(each.status, each.chunks_read) for each in answers] == [
        (413, 0),
        (415, 0),
        (400, 0),
        (400, 0),
    ]
    assert files() == []


def test_a_broken_upload_says_why_and_leaves_nothing(gate, send, files, caplog):
    for chunks, cause in [
        ([HEAD, b"half", asgi.GONE], "cut short"),
        ([HEAD, b"half"], "before its last boundary"),
        ([], "before its last boundary"),
        ([NOTE, END[2:]], "no field named 'file'"),
        ([HEAD, b"one\r\n", HEAD, b"two", END], "two fields"),
        ([NOTE * 16, HEAD, END], "more than 16"),
        ([b"--b\r\nbad header\r\n\r\n"], "not well-formed"),
        ([b"--b\r\nLong: " + b"x" * 20000], "not well-formed"),
    ]:
        answer = send(chunks)
        assert (answer.status, files()) == (400, [])
        assert cause in answer.envelope["detail"]
    assert gate.executions.show(gate.executions.list()[0].id).evidence == []
    assert caplog.records == []


def test_a_revocation_during_the_upload_refuses_it(gate, till, send, files):
    def body():
        yield HEAD + b"half"
        gate.devices.revoke(till.id)
        yield END

    assert (send(body()).status, files()) == (401, [])


def test_the_file_and_then_its_folder_are_synced_before_the_record(gate, send, files, monkeypatch):
    synced, fsync = [], os.fsync

    def watched(descriptor):
        recorded = gate.executions.show(gate.executions.list()[0].id).evidence
        synced.append((os.fstat(descriptor).st_ino, recorded))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched)
    assert send([HEAD, b"bytes", END]).status == 201
    [kept] = files()
    assert synced[-2:] == [(kept.stat().st_ino, []), (kept.parent.stat().st_ino, [])]


def test_a_full_disk_is_503_and_the_retry_succeeds(send, files, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    send([HEAD, b"first", END])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        answer = send([HEAD, b"second", END])
    assert (answer.status, b"space" in answer.body) == (503, False)
    assert b"".join(each.read_bytes() for each in files()) == b"first"
    assert send([HEAD, b"second", END]).status == 201
    assert len(files()) == 2


@pytest.mark.parametrize(
    ("content", "kind"),
    [(PNG, "image/png"), (SCRIPT, "application/octet-stream"), (b"", "application/octet-stream")],
    ids=["png", "svg", "empty"],
)
def test_a_download_is_typed_by_its_bytes_and_can_never_run(gate, http, till, path, content, kind):
    file = {"file": ("é;'.svg", content, "image/svg+xml")}
    kept = http.post(path, files=file, headers=device_headers(till)).json()["data"]
    new_admin(gate, http)
    answer = http.get(f"/api/v1/admin/evidence/{kept['id']}")
    assert (answer.content, answer.headers["content-type"]) == (content, kind)
    assert answer.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9%3B%27.svg"
    assert (
        answer.headers["content-security-policy"]
        == "default-src 'none'; frame-ancestors 'none'; sandbox"
    )
    assert answer.headers["x-content-type-options"] == "nosniff"


def test_a_lost_file_is_503_until_it_is_sent_again(gate, http, send, files):
    url = f"/api/v1/admin/evidence/{send([HEAD, b'bytes', END]).envelope['data']['id']}"
    new_admin(gate, http)
    files()[0].unlink()
    assert http.get(url).status_code == 503
    assert send([HEAD, b"bytes", END]).status == 200
    assert http.get(url).content == b"bytes"


def test_a_device_attaches_only_so_many_files_to_an_execution(send, files, monkeypatch):
    monkeypatch.setattr("oncegate.usecases.runs.evidence.MAX_FILES", 2)
    answers = [send([HEAD + content + END]) for content in (b"a", b"b", b"c", b"a")]
    assert [each.status for each in answers] == [201, 201, 409, 200]
    assert len(files()) == 2
