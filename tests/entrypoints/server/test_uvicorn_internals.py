"""What `connection` and `http_server` use of uvicorn beyond its documentation.

If one of these fails on a new release, adapt those two modules. test_connection.py checks that
the names still behave as expected.
"""

import asyncio
import inspect

import pytest
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from oncegate.entrypoints.server.connection import Connection
from oncegate.entrypoints.server.http_server import HttpServer

OVERRIDDEN = {
    Connection: "connection_made data_received on_headers_complete on_body on_message_complete "
    "on_response_complete resume_writing _should_upgrade",
    HttpServer: "capture_signals startup on_tick shutdown",
}


@pytest.mark.parametrize("ours", OVERRIDDEN)
def test_we_override_exactly_these_methods_with_their_signatures(ours):
    [theirs] = ours.__bases__
    shared = {name for name in vars(ours) if hasattr(theirs, name) and not name.startswith("__")}
    assert shared == set(OVERRIDDEN[ours].split())
    for name in shared:
        mine, original = (inspect.signature(getattr(each, name)) for each in (ours, theirs))
        assert list(mine.parameters) == list(original.parameters)


def test_the_attributes_that_we_use_exist():
    async def protocol():
        return HttpToolsProtocol(uvicorn.Config(print, log_config=None), ServerState(), {})

    connection = asyncio.run(protocol())
    for name in "loop parser pipeline headers scope cycle flow transport server_state".split():  # noqa: SIM905
        assert hasattr(connection, name), name
    assert vars(connection).keys() >= {"scheme", "client"}
    assert vars(connection.server_state).keys() >= {"connections", "default_headers"}
    cycle = RequestResponseCycle(
        **dict.fromkeys(inspect.signature(RequestResponseCycle).parameters)
    )
    assert vars(cycle).keys() >= {
        *("scope", "transport", "message_event", "keep_alive", "waiting_for_100_continue"),
        *("disconnected", "more_body", "response_started", "response_complete"),
    }
