"""A server does not pay at start-up for what it may never use."""

import subprocess
import sys

LATE = {
    "httpx2",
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
import linecache, sys
from oncegate.entrypoints.cli import main
from oncegate.entrypoints.server.http_server import HttpServer

HttpServer.run = lambda self: print(*sys.modules, *linecache.cache)
sys.exit(main(["--home", sys.argv[1], "serve", "--port", "0"]))
"""


def test_a_fresh_server_has_not_loaded_what_hooks_trusts_and_agents_need(home):
    command = [sys.executable, "-c", SERVE, str(home)]
    loaded = set(subprocess.check_output(command, text=True, timeout=120).split())
    assert "oncegate.entrypoints.http.hook.routes" in loaded
    assert LATE & loaded == set()
    assert [name for name in loaded if "/entrypoints/" in name] == [], "it read its own source"
