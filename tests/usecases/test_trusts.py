"""Making and revoking trusts. No test here exchanges a token, so no issuer is ever asked."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from oncegate import Conflict, Invalid, NotFound
from tests.support.issuer import RSA

LOCAL = {"issuer": "http://127.0.0.1:1", "claims": {"sub": "me"}, "scopes": "metrics:read"}


def test_a_trust_that_would_be_too_wide_is_refused(gate):
    by_name = {"claims": {"repository": "shop/site"}}
    for cause, options in [
        ("needs a claim", {"claims": {}}),
        ("checks the claim 'aud' itself", {"claims": {"aud": "x"}}),
        ("needs a value", {"claims": {"sub": " "}}),
        ("needs an issuer", {"issuer": None}),
        ("Plain HTTP", {"issuer": "http://id.example.com"}),
        ("no user", {"issuer": "https://me@id.example.com"}),
        ("repository_id", {"issuer": None, "github": True, **by_name}),
        ("repository_id", {"issuer": "https://token.actions.githubusercontent.com/", **by_name}),
        ("repository_id", {"github": True, "claims": {"repository_id": ["1", "shop"]}}),
        ("project_id", {"issuer": "https://GitLab.com"}),
        ("project_id", {"gitlab": True, "claims": {"repository_id": 1}}),
    ]:
        with pytest.raises(Invalid, match=cause):
            gate.trusts.create("ci", **LOCAL | options)
    assert gate.trusts.list() == []


def test_a_file_of_keys_must_hold_public_signing_keys(gate, tmp_path):
    for cause, text in [
        ("private", json.dumps({"keys": [RSA.as_dict(private=True)]})),
        ("not JSON", "-----BEGIN PUBLIC KEY-----"),
        ("JWK Set", json.dumps({"keys": [{"kty": "RSA", "n": "x" * 170, "e": "AQAB"}]})),
        ("larger", " " * 300_000),
    ]:
        (tmp_path / "keys").write_text(text)
        with pytest.raises(Invalid, match=cause):
            gate.trusts.create("ci", jwks=tmp_path / "keys", **LOCAL)


def test_a_name_is_free_for_a_trust_again_once_revoked_but_never_for_a_token(gate):
    first = gate.trusts.create("ci", **LOCAL)
    with pytest.raises(Conflict):
        gate.trusts.create("ci", **LOCAL)
    with pytest.raises(NotFound):
        gate.tokens.rotate(first.id)
    assert gate.trusts.revoke("ci") == gate.trusts.revoke("ci")
    with pytest.raises(Conflict):
        gate.tokens.create("ci", scopes="metrics:read")
    second = gate.trusts.create("ci", **LOCAL)
    assert gate.trusts.revoke("ci").id == second.id != first.id


def test_a_trust_and_a_token_that_race_for_a_name_leave_one(gate):
    barrier = Barrier(2, timeout=60)

    def create(part, name, options):
        barrier.wait()
        return part.create(name, **options)

    rivals = (gate.trusts, LOCAL), (gate.tokens, {"scopes": "metrics:read"})
    with ThreadPoolExecutor(2) as pool:
        for name in "abcde":
            tries = [pool.submit(create, part, name, options) for part, options in rivals]
            assert {type(each.exception()) for each in tries} == {type(None), Conflict}
