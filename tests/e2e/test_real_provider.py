"""Single sign-on against Debian's Glewlwyd, a real OpenID Connect provider, on loopback."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from joserfc import jwk

from tests.support.issuer import GATE
from tests.support.waiting import eventually, free_port

GLEWLWYD = shutil.which("glewlwyd")
SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
SETTINGS = """
port = {port}
bind_address = "127.0.0.1"
external_url = "http://127.0.0.1:{port}"
login_url = "login.html"
api_prefix = "api"
log_mode = "console"
log_level = "WARNING"
cookie_secure = 0
admin_scope = "g_admin"
profile_scope = "g_profile"
user_module_path = "/usr/lib/glewlwyd/user"
client_module_path = "/usr/lib/glewlwyd/client"
user_auth_scheme_module_path = "/usr/lib/glewlwyd/scheme"
plugin_module_path = "/usr/lib/glewlwyd/plugin"
hash_algorithm = "SHA512"
database = {{ type = "sqlite3"; path = "{database}" }}
"""
CLIENT = {"client_id": "oncegate", "client_secret": "the-gates-secret"}
ADA = {"username": "ada", "password": "her password"}

pytestmark = pytest.mark.skipif(not GLEWLWYD, reason="needs Glewlwyd")


@pytest.fixture
def provider(tmp_path):
    """An HTTP client of a new Glewlwyd, signed in as the administrator that its schema makes."""
    port, database, settings = free_port(), tmp_path / "provider.db", tmp_path / "provider.conf"
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(f"BEGIN; {SCHEMA.read_text()} COMMIT;")
    settings.write_text(SETTINGS.format(port=port, database=database))

    def signed_in():
        with suppress(httpx2.ConnectError):
            return api.post("auth", json={"username": "admin", "password": "password"}).is_success

    with (
        subprocess.Popen([GLEWLWYD, f"--config-file={settings}"]) as server,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}/api/", trust_env=False, timeout=60) as api,
    ):
        try:
            eventually(signed_in)
            yield api
        finally:
            server.kill()


@pytest.fixture
def clock():
    """No held clock, because the provider dates its tokens by the real one."""


@pytest.fixture
def gate_settings(provider):
    roles = [{"claim": "groups", "value": "sre", "role": "admin"}]
    sso = {"issuer": f"{provider.base_url}oidc", "roles": roles, "scopes": ["groups"], **CLIENT}
    return {"public_url": GATE, "sso": sso}


def register(api, key):
    """Make the issuer, the gate's client, and Ada, whose groups come with the scope `groups`."""
    users = api.get("mod/user/database").json()
    users["parameters"]["data-format"]["groups"] = {"multiple": True, "read": True, "write": True}
    api.put("mod/user/database", json=users).raise_for_status()
    api.put("mod/user/database/reset").raise_for_status()
    oidc = {
        "iss": f"{api.base_url}oidc",
        "jwks-private": json.dumps({"keys": [key.as_dict(private=True)]}),
        "default-kid": key.kid,
        "auth-type-code-enabled": True,
        "pkce-allowed": True,
        "pkce-required": True,
        "oauth-as-iss-id": True,
        "allowed-scope": ["openid", "groups"],
        "claims": [{"name": "groups", "user-property": "groups", "scope": ["groups"]}],
    }
    client = {
        "client_id": CLIENT["client_id"],
        "password": CLIENT["client_secret"],
        "confidential": True,
        "redirect_uri": [f"{GATE}/login/sso/callback"],
        "authorization_type": ["code"],
        "token_endpoint_auth_method": ["client_secret_basic"],
        "scope": [],
    }
    for path, body in {
        "scope": {"name": "groups", "password_required": True},
        "mod/plugin": {"module": "oidc", "name": "oidc", "parameters": oidc},
        "client": client,
        "user": ADA | {"scope": ["openid", "groups"], "groups": ["staff", "sre"]},
    }.items():
        answer = api.post(path, json=body)
        assert answer.is_success, (path, answer.text)


@pytest.mark.parametrize(
    ("kind", "size", "alg"), [("RSA", 2048, "RS256"), ("OKP", "Ed25519", "EdDSA")]
)
def test_a_person_signs_in_and_gets_the_role_of_their_group(provider, gate, http, kind, size, alg):
    register(provider, jwk.generate_key(kind, size, {"kid": "first", "alg": alg}))
    provider.cookies.clear()
    provider.post("auth", json=ADA).raise_for_status()
    provider.put("auth/grant/oncegate", json={"scope": "openid groups"}).raise_for_status()

    to_provider = http.get("/login/sso").headers["location"]
    back = urlsplit(provider.get(f"{to_provider}&g_continue").headers["location"])
    assert http.get(f"{back.path}?{back.query}").status_code == 303
    assert http.get("/api/v1/admin/me").status_code == 200
    assert [user.role for user in gate.users.list()] == ["admin"]
