"""Settings: an argument beats the environment, which beats the home's `oncegate.toml`."""

import re
import tomllib
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    ValidationError,
)

from oncegate.domain.access.grants import Network, Scope, network
from oncegate.domain.access.tokens import Limits
from oncegate.domain.durations import duration
from oncegate.domain.errors import Invalid, Misconfigured
from oncegate.domain.jobs import pools
from oncegate.domain.jobs.receivers import AlertReceiver
from oncegate.domain.jobs.targets import origin
from oncegate.domain.paths import absolute
from oncegate.domain.people.sso import SingleSignOn
from oncegate.domain.policy import Policy
from oncegate.domain.runs.files import DEFAULT_MAX_SIZE
from oncegate.domain.runs.output import HIGHEST_LIMIT
from oncegate.domain.secret import Secret
from oncegate.domain.sizes import format_size, size
from oncegate.domain.text import choice, suggestion
from oncegate.domain.upkeep.locations import (
    MIN_PEPPER,
    SETTINGS_FILE,
    Location,
    is_url,
    location,
    schema_name,
)
from oncegate.domain.workers.contact import LOST_AFTER
from oncegate.domain.workers.workers import CONCURRENCY, DRAIN
from oncegate.entrypoints.bootstrap import notifiers


def _secret(value: object) -> object:
    if not isinstance(value, str | Secret):
        raise Invalid("It must be text.")
    return Secret(value.strip()) if isinstance(value, str) else value


def _pepper(pepper: Secret) -> Secret:
    if len(pepper.value) < MIN_PEPPER:
        raise Invalid(f"A pepper must be at least {MIN_PEPPER} characters long.")
    return pepper


def _scope(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9:._/-]{0,99}", name):
        raise Invalid("A scope is made of letters, digits and : . _ / -, like 'orders:write'.")
    return name


def worker_label(name: str) -> str:
    return pools.name(name.strip(), "A label")


def _output_limit(value: object) -> int:
    if (limit := size(value)) > HIGHEST_LIMIT:
        raise Invalid(f"It can be at most {format_size(HIGHEST_LIMIT)}.")
    return limit


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise Invalid("It must be a URL such as https://gate.example.com.")
    return url.rstrip("/")


def _secret_url(url: Secret) -> Secret:
    origin(url)
    return url


def _receivers(value: object) -> object:
    """A variable separates them with spaces only, because an Apprise URL may hold commas."""
    entries = value.split() if isinstance(value, str) else value
    listed = entries if isinstance(entries, list | tuple) else [entries]
    return tuple(map(notifiers.own_receiver, listed))


def _sso(value: object) -> object:
    from oncegate.entrypoints import sso_settings

    for key in value if isinstance(value, dict) else ():
        if key in Settings.model_fields and key not in sso_settings.KEYS:
            raise Invalid(f"{key} is a setting of its own; move it above the line [sso].")
    return value if isinstance(value, SingleSignOn) else sso_settings.read(value)


Duration = Annotated[timedelta, BeforeValidator(duration)]
Hidden = Annotated[InstanceOf[Secret], BeforeValidator(_secret)]
Pepper = Annotated[Hidden, AfterValidator(_pepper)]
Count = Annotated[int, Field(ge=1)]
Proxy = Annotated[Network, BeforeValidator(lambda value: network(str(value)))]
Engine = Annotated[
    Literal["embedded", "celery"],
    BeforeValidator(lambda value: choice(str(value), ("embedded", "celery"), "engine")),
]
Hsts = Annotated[
    Literal["host", "subdomains", "off"],
    BeforeValidator(lambda value: choice(str(value), ("host", "subdomains", "off"), "hsts")),
]
Listed = BeforeValidator(_words)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    database: Hidden
    """A SQLite path or a PostgreSQL URL, which may hold a password."""
    database_schema: Annotated[str, AfterValidator(schema_name)] | None = None
    evidence_dir: Path
    min_free_space: Annotated[int, BeforeValidator(size)] = 256 * 2**20
    max_file_size: Annotated[int, BeforeValidator(size)] = DEFAULT_MAX_SIZE
    pepper: Pepper | None = None
    old_peppers: Annotated[tuple[Pepper, ...], Listed] = ()
    read_limit: Count = 120
    trigger_limit: Count = 20
    host_limit: Count = 600
    session_limit: Count = 12_000
    device_limit: Count = 30_000
    session_idle: Duration | None = None
    require_second_factor: bool = False
    hsts: Hsts = "host"
    hook_limit: Count = 600
    idempotency_ttl: Duration = timedelta(hours=24)
    lease: Duration = timedelta(seconds=30)
    lost_after: Duration | None = None
    concurrency: Count = CONCURRENCY
    labels: Annotated[tuple[Annotated[str, AfterValidator(worker_label)], ...], Listed] = ()
    drain: Duration = DRAIN
    retention: Duration = timedelta(days=30)
    record_retention: Duration = timedelta(days=365)
    max_output_limit: Annotated[int, BeforeValidator(_output_limit)] = 16 * 2**20
    trusted_proxies: Annotated[tuple[Proxy, ...], Listed] = ()
    public_url: Annotated[str, AfterValidator(_url)] | None = None
    scopes: Annotated[tuple[Annotated[str, AfterValidator(_scope)], ...], Listed] = ()
    redis_url: Hidden | None = None
    engine: Engine = "embedded"
    broker_url: Hidden | None = None
    """Celery's. By default `redis_url`."""
    notify: Annotated[tuple[InstanceOf[AlertReceiver], ...], BeforeValidator(_receivers)] = ()
    heartbeat_url: Annotated[Hidden, AfterValidator(_secret_url)] | None = None
    sso: Annotated[InstanceOf[SingleSignOn], BeforeValidator(_sso)] | None = None

    @property
    def location(self) -> Location:
        return location(self.database.value)

    def keeps_data_in(self, folder: Path) -> bool:
        places = Path(self.database.value), self.evidence_dir
        return any(place.is_relative_to(folder) for place in places)

    @property
    def policy(self) -> Policy:
        return Policy(
            frozenset(map(str, (*Scope, *self.scopes))),
            Limits(self.read_limit, self.trigger_limit, self.host_limit),
            self.idempotency_ttl,
            self.lease,
            self.retention,
            self.record_retention,
            self.max_output_limit,
            brokered=self.engine == "celery",
            passwords=self.sso is None or self.sso.passwords,
            session_idle=self.session_idle,
            require_second_factor=self.require_second_factor,
            max_file_size=self.max_file_size,
            lost_after=self.lost_after,
            default_lost_after=self.lease if "lease" in self.model_fields_set else LOST_AFTER,
        )


def load(home: Path, arguments: Mapping[str, object], environ: Mapping[str, str]) -> Settings:
    values: dict[str, object] = {"database": "oncegate.db", "evidence_dir": "evidence"}
    values = _anchored(values | _file(home / SETTINGS_FILE), home)
    variables = {name: environ.get(f"ONCEGATE_{name.upper()}") for name in Settings.model_fields}
    values |= _anchored({name: text.strip() for name, text in variables.items() if text}, Path())
    values |= _anchored({k: value for k, value in arguments.items() if value is not None}, Path())
    for name in values.keys() - Settings.model_fields.keys():
        raise Misconfigured(
            f"There is no setting {name!r}{suggestion(name, Settings.model_fields)}"
        )
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        cause = first["msg"].removeprefix("Value error, ")
        stop = "" if cause.endswith((".", "?")) else "."
        raise Misconfigured(f"The setting {first['loc'][0]!r} is wrong: {cause}{stop}") from None


def _file(path: Path) -> dict[str, object]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise Misconfigured(f"{path} is not UTF-8 text.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise Misconfigured(f"{path} cannot be read: {error}.") from None
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise Misconfigured(f"{path} gives one setting twice, in two spellings.")
    return values


def _anchored(values: dict[str, object], folder: Path) -> dict[str, object]:
    """Resolve the settings that are relative paths against *folder*."""
    for name in ("database", "evidence_dir"):
        value = values.get(name)
        if isinstance(value, str | Path) and not is_url(str(value)):
            values[name] = str(absolute(value, folder))
    return values
