"""Signing in, with any httpx-like client."""

import threading

PASSWORD = "correct horse battery"


def post_login(client, name="ada", password=PASSWORD, *, root="", headers=None, **fields):
    """Fetch the form and send it, as a browser would. Returns the answer."""
    token = client.get(f"{root}/login", headers=headers).cookies["oncegate_csrf"]
    data = {"username": name, "password": password, "csrf_token": token, **fields}
    return client.post(f"{root}/login", data=data, headers=headers, follow_redirects=False)


def sign_in(client, name="ada", password=PASSWORD, *, root=""):
    """Sign an existing admin in. Returns the CSRF token, for `csrf_token` or `X-CSRF-Token`."""
    answer = post_login(client, name, password, root=root)
    assert answer.status_code == 303, answer.text
    return answer.cookies["oncegate_csrf"]


def new_admin(gate, client, name="ada", *, can="tokens:*", root=""):
    """Make an admin and sign them in. Returns the CSRF token."""
    gate.users.create(name, role="admin", password=PASSWORD, can=can)
    return sign_in(client, name, root=root)


def device_headers(issued):
    """The credential of a direct device."""
    return {"Authorization": f"Bearer {issued.secret}", "X-Device-ID": issued.id}


def post_buyer_login(client, issued, name="bea", password=PASSWORD, *, root="", **fields):
    body = {
        "username": name,
        "password": password,
        "deviceId": issued.id,
        "deviceSecret": issued.secret,
        "appVersion": "1.0",
    }
    return client.post(f"{root}/api/v1/auth/token", json=body | fields)


def buyer_headers(client, issued, name="bea", *, root=""):
    """Sign an existing buyer in on a paired device. Returns the credential."""
    answer = post_buyer_login(client, issued, name, root=root)
    assert answer.status_code == 200, answer.text
    return {"Authorization": f"Bearer {answer.json()['data']['accessToken']}"}


class WatchedPasswords:
    """Real bcrypt that counts its checks, and runs `meanwhile` in the middle of each."""

    def __init__(self, real):
        self.hash, self.is_common, self._verify = real.hash, real.is_common, real.verify
        self.verified, self.meanwhile = 0, lambda: None

    def verify(self, password, stored):
        self.verified += 1
        self.meanwhile()
        return self._verify(password, stored)

    def hold_until(self, count):
        self.meanwhile = threading.Barrier(count, timeout=60).wait
