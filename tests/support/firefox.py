"""Firefox as it is packaged, driven over Marionette. Playwright needs a build of its own.

A message is its length, a colon, and a JSON list. The commands are WebDriver's.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

from tests.support.waiting import eventually
from tests.support.wire import closed_port

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE = 120


class Tab:
    def __init__(self, stream):
        self._stream = stream
        self._receive()  # the greeting
        self.send("NewSession", timeouts={"implicit": PATIENCE * 500})

    def send(self, command, **parameters):
        text = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(text), text))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result and result.get("value")

    def open(self, url):
        self.send("Navigate", url=url)

    def find(self, selector):
        """Waits for an element. A selector that begins with a slash is XPath, and others CSS."""
        using = "xpath" if selector.startswith("/") else "css selector"
        [element] = self.send("FindElement", using=using, value=selector).values()
        return element

    def click(self, selector):
        self.send("ElementClick", id=self.find(selector))

    def press(self, label):
        self.click(f"//*[self::a or self::button][normalize-space() = '{label}']")

    def type(self, selector, text):
        self.send("ElementSendKeys", id=self.find(selector), text=text)

    def text(self, selector):
        return self.send("GetElementText", id=self.find(selector))

    def call(self, function):
        return self.send("ExecuteScript", script=f"return ({function})()", args=[])

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(profile):
    with closed_port() as nowhere:
        # Its calls to Mozilla go to a proxy that is not there. Loopback is never proxied.
        preferences = {
            "marionette.port": 0,
            "network.dns.disabled": True,
            "network.proxy.type": 1,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
        }
        for scheme in "http", "ssl":
            preferences[f"network.proxy.{scheme}"] = "127.0.0.1"
            preferences[f"network.proxy.{scheme}_port"] = nowhere
        profile.mkdir()
        lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items())
        (profile / "user.js").write_text("".join(lines))
        process = subprocess.Popen(
            [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env=os.environ | {"HOME": str(profile)},
            start_new_session=True,
        )
        try:
            announced = profile / "MarionetteActivePort"
            port = eventually(lambda: announced.exists() and announced.read_text(), PATIENCE)
            with (
                socket.create_connection(("127.0.0.1", int(port)), PATIENCE) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Tab(stream)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
