"""A small OpenID Connect provider on loopback, which a test can make misbehave."""

import json
import secrets
import threading
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwk, jws

from oncegate.domain.secret import Secret, base64url

GATE = "http://localhost:8080"
DISCOVERY = "/.well-known/openid-configuration"
RSA = jwk.RSAKey.generate_key(2048, {"kid": "first"})
CLIENT_SECRET = "a secret+"


def new_key(kid="second"):
    return jwk.ECKey.generate_key("P-256", {"kid": kid})


def encoded(value):
    return base64url(json.dumps(value).encode())


class Issuer:
    """`answers` maps a path to a status, a body and headers that replace the usual answer."""

    def __init__(self, seconds=time.time):
        self.key, self.seconds = RSA, seconds
        self.requests, self.answers, self.metadata, self.codes = [], {}, {}, {}
        self.github_claims, self.awake = {}, threading.Event()
        self.userinfo = {}
        self.awake.set()
        issuer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
                fields = dict(parse_qsl(self.rfile.read(size).decode() or url.query))
                issuer.requests.append(url.path)
                issuer.awake.wait(60)
                status, body, *headers = issuer.answers.get(url.path) or issuer._answer(
                    url.path, fields, self.headers
                )
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # The gate hangs up on a slow answer.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def fetches(self):
        return self.requests.count(DISCOVERY)

    @property
    def jwks(self):
        return {"keys": [self.key.as_dict(private=False)]}

    def token(self, key=None, header=(), **claims):
        """A claim given as None is left out."""
        now, key = int(self.seconds()), key or self.key
        claims = {"iss": self.url, "aud": GATE, "sub": "7", "iat": now, "exp": now + 300} | claims
        payload = json.dumps({name: value for name, value in claims.items() if value is not None})
        alg = {"RSA": "RS256", "EC": "ES256", "OKP": "EdDSA", "oct": "HS256"}[key.key_type]
        header = {"alg": alg, "kid": key.kid, **dict(header)}
        registry = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
        return jws.serialize_compact(header, payload, key, registry=registry)

    def forged(self, alg, **claims):
        """With no signature, or with the public key as the secret of an HMAC."""
        if alg == "none":
            return f"{encoded({'alg': 'none'})}.{self.token(**claims).split('.')[1]}.AA"
        public = jwk.OctKey.import_key(b"\n" + self.key.as_pem(private=False)[5:], {"kid": "first"})
        return self.token(public, **claims)

    def authorize(self, url, mint=None, userinfo=(), **claims):
        """Sign a person in. Returns the query with which the browser is sent back."""
        asked, code = dict(parse_qsl(urlsplit(url).query)), secrets.token_hex()
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        claims = {"aud": asked["client_id"], "nonce": asked["nonce"]} | claims
        self.codes[code] = asked, (mint or self.token)(**claims)
        self.userinfo[f"Bearer access-{code}"] = {"sub": claims.get("sub", "7"), **dict(userinfo)}
        return {"code": code, "state": asked["state"]}

    def _answer(self, path, fields, headers):
        authorization = headers.get("Authorization")
        if path == DISCOVERY:
            paths = {"jwks_uri": "keys", "authorization_endpoint": "in", "token_endpoint": "token"}
            paths["userinfo_endpoint"] = "userinfo"
            endpoints = {name: f"{self.url}/{path}" for name, path in paths.items()}
            return 200, {"issuer": self.url, **endpoints, **self.metadata}
        if path == "/keys":  # As kube-apiserver does, it serves this one media type.
            accepted = {each.strip() for each in headers.get("Accept", "*/*").split(",")}
            return (200, self.jwks) if accepted & {"application/jwk-set+json", "*/*"} else (406, {})
        if path == "/userinfo":
            return (
                (200, self.userinfo[authorization]) if authorization in self.userinfo else (401, {})
            )
        if path == "/github" and authorization == "Bearer runner" and "api-version" in fields:
            return 200, {"value": self.token(aud=fields["audience"], **self.github_claims)}
        return self._redeem(fields, authorization) if path == "/token" else (404, {})

    def _redeem(self, fields, authorization):
        """It takes a code more than once, so that only the gate stands in a replay's way."""
        basic = authorization == f"Basic {b64encode(b'oncegate:a%20secret%2B').decode()}"
        in_form = "token_endpoint_auth_methods_supported" in self.metadata
        if not (fields.get("client_secret") == CLIENT_SECRET if in_form else basic):
            return 401, {"error": "invalid_client"}
        asked, token = self.codes.get(fields["code"], ({}, None))
        challenge = base64url(Secret(fields["code_verifier"]).sha256)
        if (challenge, fields["redirect_uri"]) != (
            asked.get("code_challenge"),
            asked.get("redirect_uri"),
        ):
            return 400, {"error": "invalid_grant"}
        return 200, {"id_token": token, "access_token": f"access-{fields['code']}"}
