"""What follows from declaring a kind of credential."""

import pytest

from oncegate.domain.errors import Conflict, InvalidToken
from oncegate.domain.runs.causes import Cause
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.access import credentials, tokens
from oncegate.usecases.jobs import start_rights

pytestmark = pytest.mark.both_databases

BADGE = Secret("a badge")


def test_a_new_kind_is_admitted_listed_and_read_again_for_each_action(driver, monkeypatch):
    driver.job()
    model = driver.token()
    holder = replace(driver.admit(model.secret), key_id="1", exchanged=BADGE.sha256)
    in_force = [credentials.Credential("1", "porter", model.token.terms)]
    badges = credentials.Kind(
        Cause.MCP,
        lambda tx, tenant: in_force,
        lambda tx, digest: digest == BADGE.sha256,
        lambda tx, digest, origin: holder if in_force and digest == BADGE.sha256 else None,
    )
    monkeypatch.setattr(credentials, "KINDS", [*credentials.KINDS, badges])

    caller = driver.admit(BADGE)
    assert not driver.trigger(caller).replayed
    listed = driver.read(start_rights.of_job, driver.local_caller, "report")
    assert start_rights.StartRight("mcp", "porter", "group default", "1") in listed
    with pytest.raises(Conflict, match="revoke the mcp"):
        driver.write(tokens.revoke_leaked, driver.local_caller, driver.runtime.keyring, BADGE)
    in_force.clear()
    with pytest.raises(InvalidToken):
        driver.trigger(caller)
