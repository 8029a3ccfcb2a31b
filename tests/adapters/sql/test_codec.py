"""Pydantic wrote the stored JSON of releases 0.1 and 0.2, and reads it after a downgrade."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from sqlalchemy import literal, select

from oncegate.adapters.sql import codec
from oncegate.adapters.sql.json_fields import JsonField
from oncegate.adapters.sql.statements import Statement
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.jobs.receivers import AlertReceiver, Webhook
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.jobs.targets import Command, FromEnv, SecretCommand, SecretFile
from oncegate.domain.secret import Secret

DURATION = TypeAdapter(timedelta)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.timedeltas(timedelta(0), timedelta(days=40_000)))
def test_a_duration_is_the_same_in_both_directions(duration):
    assert codec.decode(timedelta, DURATION.dump_json(duration)) == duration
    assert DURATION.validate_json(codec.encode(duration)) == duration


def test_a_definition_of_an_earlier_release_is_read_whole():
    stored = """{"name": "a",
        "target": {"command": "true", "cwd": "/", "env": {"A": {"value": "P1Y"},
            "B": {"from_env": "B"}, "C": {"secret_command": ["vault"], "folder": "/"}}},
        "rules": {"description": "P1Y", "retention": "P2Y3DT4H", "timeout": null},
        "notify": [{"url": {"value": "https://a.test"}, "secret_env": "S"},
            {"to": {"secret_file": "/to"}}]}"""
    env = {"A": Secret("P1Y"), "B": FromEnv("B"), "C": SecretCommand(("vault",))}
    expected = Definition(
        "a",
        Command("true", "/", env),
        Rules(description="P1Y", retention=timedelta(days=733, hours=4), timeout=None),
        (Webhook(Secret("https://a.test"), "S"), AlertReceiver(SecretFile("/to"))),
    )
    assert codec.decode(Definition, stored) == expected
    assert codec.decode(Definition, codec.encode(expected)) == expected


def test_a_placement_keeps_its_text_which_is_the_key_of_its_backlog():
    assert codec.encode(Placement(labels=tuple(set()), priority=int("0"))) == "{}"
    placement = Placement(RunnerKind.FUNCTION, "é", labels=("a", "b"), priority=-1)
    text = '{"runner":"function","function":"é","labels":["a","b"],"priority":-1}'
    assert codec.encode(placement) == text


@pytest.mark.both_databases
def test_sql_finds_a_field_whatever_the_spacing_and_order_of_the_keys(runtime):
    def field(document, *path):
        query = Statement(select(JsonField(literal(document), *path)))
        return runtime.store.read(lambda tx: tx.jobs.db.column(query))[0]

    document = r'{"text": "\u0000 \\u0000 \"pool\":\"no\"", "in": {"pool": "no"}, "pool" : "db"}'
    assert field(document, "pool") == "db"
    assert field('{"pool": null, "in": {"pool": "no"}}', "pool") is None
    assert field('[{"job": "a", "outcome": "first"}, {"outcome": "no"}]', 0, "outcome") == "first"
