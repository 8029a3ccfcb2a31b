"""One declaration gives the library's method, the command, the route and the console's form."""

import subprocess
import sys
from typing import Annotated

import pytest
from pydantic.alias_generators import to_camel

from oncegate.domain.access.authorization import Action
from oncegate.entrypoints.cli.groups import Group
from oncegate.entrypoints.cli.root import GROUPS
from oncegate.entrypoints.http.admin.operations import routes_of
from oncegate.entrypoints.library.notify import Notify
from oncegate.entrypoints.library.operations import Blocking, Input, Post
from oncegate.entrypoints.library.tokens import Tokens
from oncegate.entrypoints.library.transport import Transport
from oncegate.entrypoints.views.deliveries import Released
from oncegate.usecases.jobs import receivers
from tests.entrypoints.http.test_admin import Admin
from tests.support.commands import Commands
from tests.support.logins import new_admin
from tests.support.pages import Visitor


def test_a_new_method_has_a_command_and_a_route(runtime):
    class More(Notify):
        @Post("/deliveries/flush", Action.REDELIVER, "flush_deliveries", answer=Released)
        async def flush_all(self, *, of_job: Annotated[str | None, Input("Which.")] = None) -> int:
            """Flush them."""
            return await self._transport.write(receivers.send_now, of_job)

    assert More(Transport(runtime), Blocking).flush_all() == 0
    command, route = Group(More).build()["flush-all"], routes_of(More)[-1]
    assert (command.help, route.handler.__doc__) == ("Flush them.", "Flush them.")
    assert [each.opts for each in command.params] == [["--of-job"], ["--json"]]
    assert (route.method, route.path) == ("POST", "/api/v1/admin/deliveries/flush")
    assert [field.alias for field in route.query.model_fields.values()] == ["ofJob"]


def test_every_interface_issues_a_token_on_the_same_terms(gate, http, home, capsys, monkeypatch):
    terms = {"scopes": ["metrics:read"], "host_limit": 7, "metadata": {"plan": "a=b"}}
    gate.tokens.create("library", **terms)
    flags = "--scope", "metrics:read", "--host-limit", "7", "--metadata", "plan=a=b"
    Commands(home, capsys, monkeypatch).json("tokens", "create", "command", *flags)
    body = {to_camel(name): value for name, value in terms.items()}
    Admin(http, new_admin(gate, http, "bo")).post("tokens", {"name": "api", **body}, 201)
    fields = {"scope": "metrics:read", "host_limit": "7", "metadata": "plan = a=b\r\n"}
    ada = Visitor(gate, http)
    key = ada.get("/tasks/tokens/new").one(name="key")["value"]
    assert ada.post("/tasks/tokens/new", name="console", key=key, **fields).status == 200
    issued = {
        each.name: {name: getattr(each, name) for name in terms} for each in gate.tokens.list()
    }
    assert issued == dict.fromkeys(["library", "command", "api", "console"], terms)


def test_the_console_has_a_field_for_every_term_of_a_token(gate, http, apply):
    apply('jobs.report.command = "true"')
    page = Visitor(gate, http).get("/tasks/tokens/new")
    renamed = {"scopes": "scope", "jobs": "job", "groups": "group", "allow_ips": "addresses"}
    for each in Tokens.create.parameters:
        assert page.all(name=renamed.get(each.name, each.name)), each.name


@pytest.mark.parametrize("nouns", [["tokens"], list(GROUPS)], ids=["one", "all"])
def test_declarations_load_no_server_no_database_and_no_other_group(nouns):
    modules = {f"oncegate.entrypoints.cli.{noun}" for noun in nouns}
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"sqlalchemy", "starlette", "oncegate.entrypoints.runtime"}
    assert loaded & {f"oncegate.entrypoints.cli.{noun}" for noun in GROUPS} == modules
