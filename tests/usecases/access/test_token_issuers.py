"""The tokens of a person who is disabled. Whoever issued a token has seen its secret."""

from datetime import timedelta

import pytest
from sqlalchemy import text

from oncegate.adapters.sql import migrations
from oncegate.domain.upkeep.overview import AttentionKind
from tests.usecases.upkeep.test_attention import shown

pytestmark = pytest.mark.both_databases


@pytest.fixture
def issued(driver):
    """Key ids by account. Ada issued `hers` and `passed`, and rotated `taken`, which was Bob's."""
    ada, bob = (driver.admin(name, can=["tokens:*"]) for name in ("ada", "bob"))
    made = {
        account: driver.token(account, by).token.key_id
        for account, by in {"hers": ada, "passed": ada, "taken": bob, "local": None}.items()
    }
    made["passed"] = driver.rotate(made["passed"], by=bob).token.key_id
    made["taken"] = driver.rotate(made["taken"], by=ada).token.key_id
    return made


def active(gate):
    return {token.name: token.issuer for token in gate.tokens.list(status="ACTIVE")}


def in_need(driver, *asker):
    found = shown(driver, *asker).concerns
    return {each.subject for each in found if each.kind is AttentionKind.ISSUER_DISABLED}


def test_the_tokens_whose_secrets_a_person_saw_are_listed_and_can_be_revoked(gate, issued):
    listed = {token.name: token.status for token in gate.users.disable("ada").tokens}
    assert listed == {"hers": "ACTIVE", "taken": "ACTIVE"}
    revoked = gate.users.disable("ada", revoke_tokens=True).tokens
    assert {token.name: token.status for token in revoked} == dict.fromkeys(listed, "REVOKED")
    assert active(gate).keys() == {"passed", "local"}
    assert gate.users.disable("ada").tokens == []


def test_they_need_attention_until_they_are_rotated_or_expire(gate, driver, issued, clock):
    assert in_need(driver) == set()
    gate.users.disable("ada")
    assert in_need(driver) == {"hers", "taken"}
    assert in_need(driver, driver.admin("cy")) == set()
    driver.rotate(issued["hers"], overlap=timedelta(days=1))
    assert in_need(driver) == {"taken"}
    assert issued["hers"] in {token.key_id for token in gate.users.disable("ada").tokens}
    clock.advance("90d")
    assert in_need(driver) == set()


def test_an_upgrade_finds_the_issuers_of_older_tokens(gate, runtime, issued):
    before = active(gate)
    assert [before[name] for name in ("hers", "passed")] == ["admin:ada", "admin:bob"]
    with runtime.store.exclusive() as connection:
        forgotten = {"target": issued["hers"]}
        connection.execute(text("DELETE FROM audit WHERE target = :target"), forgotten)
        migrations.downgrade(connection, "0015")
    with runtime.store.exclusive() as connection:
        migrations.upgrade(connection)
    assert active(gate) == before
