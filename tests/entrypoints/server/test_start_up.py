"""A server does not pay at start-up for what it may never use."""

import inspect
import subprocess
import sys
from unittest.mock import Mock

from oncegate.entrypoints.views.base import Page, View

LATE = {
    "jwt",
    "mcp",
    "mcp_types",
    "oncegate.adapters.oidc.keys",
    "oncegate.adapters.oidc.provider",
    "oncegate.domain.hooks.hook_plans",
    "oncegate.domain.hooks.providers.base",
    "oncegate.entrypoints.http.hook.bodies",
    "oncegate.entrypoints.http.hook.door",
    "oncegate.entrypoints.http.service.mcp.protocol",
    "oncegate.entrypoints.http.service.mcp.schemas",
    "oncegate.entrypoints.http.service.mcp.tools",
    "oncegate.usecases.access.token_exchange",
    "oncegate.usecases.hooks.hook_deliveries",
    "oncegate.usecases.hooks.hook_proofs",
}
SERVE = """
import sys
from oncegate.entrypoints.cli import main
from oncegate.entrypoints.server.http_server import HttpServer

HttpServer.run = lambda self: print(*sys.modules)
sys.exit(main(["--home", sys.argv[1], "serve", "--port", "0"]))
"""


def test_a_fresh_server_has_not_loaded_what_hooks_trusts_and_agents_need(home):
    command = [sys.executable, "-c", SERVE, str(home)]
    loaded = set(subprocess.check_output(command, text=True, timeout=120).split())
    assert "oncegate.entrypoints.http.hook.routes" in loaded
    assert LATE & loaded == set()


def test_a_new_kind_of_page_searches_for_no_source(monkeypatch):
    class Record(View):
        name: str

    monkeypatch.setattr(inspect, "getmodule", search := Mock(wraps=inspect.getmodule))
    assert "records" in Page[Record].model_fields
    assert search.call_count == 0
