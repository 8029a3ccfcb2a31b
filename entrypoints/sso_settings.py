"""Reading the table `[sso]` of the settings."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from oncegate.domain.access.grants import Grant, Role, permissions
from oncegate.domain.access.id_tokens import issuer_url
from oncegate.domain.errors import Invalid
from oncegate.domain.people.sso import RoleRule, SingleSignOn
from oncegate.domain.people.users import grant_for, team_names
from oncegate.domain.text import label, member
from oncegate.entrypoints.bootstrap import issuers

Text = Annotated[str, Field(min_length=1)]
Names = Annotated[
    tuple[Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class _Rule(_Table):
    claim: Text
    value: Annotated[Text, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]
    role: Text
    tenant: Text = "default"
    jobs: Names = ()
    groups: Names = ()
    all_jobs: bool = False
    can: Names = ()
    teams: Names = ()
    also: bool = False


class _Sso(_Table):
    issuer: Text
    client_id: Text
    client_secret: object = None
    roles: list[_Rule] = Field(min_length=1)
    scopes: Names = ("profile", "email")
    passwords: bool = True


KEYS = frozenset(_Sso.model_fields)


def read(value: object) -> SingleSignOn:
    if not isinstance(value, Mapping):
        raise Invalid("It must be a table, with issuer, client_id and roles.")
    try:
        table = _Sso.model_validate(value)
    except ValidationError as error:
        # A misspelt key is reported as both unknown and missing, so prefer the first error.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        place = " ".join(str(key + 1) if isinstance(key, int) else key for key in first["loc"])
        cause = "There is no such key" if first["type"] == "extra_forbidden" else first["msg"]
        raise Invalid(f"{place}: {cause}.") from None
    return SingleSignOn(
        issuer_url(table.issuer),
        table.client_id,
        None if table.client_secret is None else issuers.client_secret(table.client_secret),
        tuple(_rule(number, rule) for number, rule in enumerate(table.roles, 1)),
        tuple(dict.fromkeys(["openid", *" ".join(table.scopes).split()])),
        table.passwords,
    )


def _rule(number: int, rule: _Rule) -> RoleRule:
    try:
        role = member(rule.role, Role, "role")
        grant = grant_for(role, Grant.of(rule.jobs, rule.groups), rule.all_jobs)
        access = role, grant, permissions(rule.can), team_names(rule.teams), rule.also
        return RoleRule(rule.claim, rule.value, label(rule.tenant, "A tenant"), *access)
    except Invalid as error:
        raise Invalid(f"roles {number}: {error.detail}") from None
