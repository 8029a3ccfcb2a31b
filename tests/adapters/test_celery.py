"""A broker's certificate, and the settings of a host's Celery app."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from celery import Celery, signals

from oncegate.adapters.celery.dispatcher import CeleryDispatcher
from oncegate.adapters.celery.host import enlist
from oncegate.adapters.certificates import self_signed
from oncegate.domain.errors import Misconfigured, Unavailable
from tests.support.services import PASSWORD, Redis
from tests.support.waiting import free_port


class TlsRedis(Redis):
    """It also listens with TLS, with a self-signed certificate for *name*."""

    def __init__(self, name):
        super().__init__()
        self.tls_port, self.certificate = free_port(), self.folder / "cert.pem"
        certificate, key = self_signed([name], datetime.now(UTC), timedelta(days=1))
        self.certificate.write_text(certificate)
        (self.folder / "key.pem").write_text(key.value)

    def command(self):
        tls = "--tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
        return [*super().command(), "--tls-port", str(self.tls_port), *tls.split()]

    def send(self, query="", scheme="rediss"):
        url = f"{scheme}://:{PASSWORD}@127.0.0.1:{self.tls_port}/0{query}"
        with closing(CeleryDispatcher(url)) as dispatcher:
            dispatcher.send("worker", ["an-id"])
        return self.client.llen("oncegate.worker")


def test_a_broker_gets_messages_only_once_its_certificate_is_trusted():
    with TlsRedis("127.0.0.1") as broker:
        with pytest.raises(Unavailable, match=r"certificate was refused: self.signed"):
            broker.send()
        assert broker.send(f"?ssl_ca_certs={broker.certificate}") == 1


def test_a_trusted_certificate_of_another_name_is_refused_unless_the_url_says_otherwise():
    with TlsRedis("elsewhere.example") as broker:
        with pytest.raises(Unavailable, match="certificate was refused: IP address mismatch"):
            broker.send(f"?ssl_ca_certs={broker.certificate}")
        assert broker.send("?ssl_cert_reqs=none") == 1


def test_the_certificate_of_an_amqp_broker_is_verified_too(monkeypatch):
    """The handshake comes before the protocol, so any TLS server will do."""
    with TlsRedis("elsewhere.example") as broker:
        with pytest.raises(Unavailable, match=r"certificate was refused: self.signed"):
            broker.send(scheme="amqps")
        monkeypatch.setenv("SSL_CERT_FILE", str(broker.certificate))
        with pytest.raises(Unavailable, match="certificate was refused: IP address mismatch"):
            broker.send(scheme="amqps")


def attached(**settings):
    app = Celery("shop", broker="memory://", set_as_current=False, **settings)
    enlist(app, print, lambda: ["worker"])
    return app


def start_worker(app, queues=None):
    signals.celeryd_init.send("shop", instance=SimpleNamespace(app=app), options={"queues": queues})
    app.amqp.queues.select(queues)
    return app.amqp.queues.consume_from


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"broker_transport_options": {"global_keyprefix": "shop:"}}, "'global_keyprefix'"),
        ({"accept_content": ["pickle"]}, "'accept_content'"),
    ],
)
def test_a_setting_that_would_hide_the_messages_is_named(settings, named):
    with pytest.raises(Misconfigured, match=named):
        attached(**settings)
    app = attached(accept_content=["pickle", "application/json"])
    app.conf.update(settings)
    with pytest.raises(SystemExit, match=named):
        start_worker(app)


@pytest.mark.parametrize("queues", [None, ["celery", "oncegate.worker"]])
def test_the_hosts_queue_settings_apply_only_to_its_own_queues(queues):
    app = attached(task_queue_max_priority=10, task_create_missing_queues=False)
    declared = {name: queue.queue_arguments for name, queue in start_worker(app, queues).items()}
    assert declared == {"celery": {"x-max-priority": 10}, "oncegate.worker": None}
