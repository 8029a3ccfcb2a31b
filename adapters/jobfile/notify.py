"""The key `notify` of a job, and the setting of the same name."""

from collections.abc import Mapping
from pathlib import Path

from oncegate.adapters.jobfile.mistakes import Mistakes, quoted
from oncegate.adapters.jobfile.targets import setting, url, variable_name
from oncegate.adapters.jobfile.values import Reader, boolean, record, several, table, text, word
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.receivers import AlertReceiver, EventType, Receiver, Webhook, service
from oncegate.domain.jobs.targets import Setting
from oncegate.domain.secret import Secret
from oncegate.domain.text import label


def receiver(value: object, folder: Path | None = None) -> Receiver:
    """A relative `secret_file` is found in *folder*, and is refused if there is none."""
    given = {key.strip().lower() for key in table(value)}
    shared: dict[str, Reader[object]] = {"on": _events, "name": _name}
    if "to" not in given:
        readers = {"url": url, "secret_env": _key_variable}
        return Webhook(**record(value, readers | shared, "url", "secret_env"))
    if "url" in given:
        raise Invalid("A receiver has 'to' for alerts or 'url' for a signed webhook, not both.")
    keys = {"to": lambda to: _address(to, folder), "output": boolean}
    return AlertReceiver(**record(value, keys | shared, "to"))


def own_receiver(value: object) -> AlertReceiver:
    """An entry of the setting: what a job would give as `to`, with or without that key."""
    try:
        if isinstance(value, Mapping) and "to" in value:
            return AlertReceiver(**record(value, {"to": _address}))
        return AlertReceiver(_address(value))
    except Mistakes as mistakes:
        raise mistakes.refusal(lambda keys: f"key {quoted(*keys)}") from None


def _address(value: object, folder: Path | None = None) -> Setting:
    return setting(value, _apprise_url, folder)


def _apprise_url(written: Secret) -> Secret:
    address = Secret(written.value.strip())
    service(address)
    return address


def _key_variable(value: object) -> str:
    if str(value).strip().startswith("whsec_"):
        raise Invalid("This is the key itself; give the name of a variable that holds it.")
    return variable_name(value)


def _name(value: object) -> str:
    return label(text(value), "A receiver's name")


def _events(value: object) -> frozenset[EventType]:
    if not (events := frozenset(several(value, word(EventType)))):
        raise Invalid(f"The list needs at least one of {', '.join(EventType)}.")
    return events
