"""An application on a real loopback socket, and a proxy that loses its answers."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import uvicorn

from tests.support.waiting import eventually


@contextmanager
def listening(app, **options):
    """Serve *app* from a thread of this process, without its lifespan. Yields its URL."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        proxy_headers=False,
        timeout_graceful_shutdown=5,
        **options,
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"{'https' if config.is_ssl else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(30)


@contextmanager
def closed_port():
    """A port that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class LossyProxy(socketserver.ThreadingTCPServer):
    """Delivers every request, and hangs up instead of passing on the first *losses* answers."""

    daemon_threads = True

    def __init__(self, url, losses):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = "127.0.0.1", urlsplit(url).port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.losses, self.lost = losses, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        with socket.create_connection(proxy.target) as gate, suppress(OSError):
            threading.Thread(target=_pour, args=(client, gate), daemon=True).start()
            while answer := gate.recv(65536):
                if len(proxy.lost) < proxy.losses:
                    proxy.lost.append(int(answer.split()[1]))
                    break
                client.sendall(answer)
            client.shutdown(socket.SHUT_RDWR)


def _pour(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
