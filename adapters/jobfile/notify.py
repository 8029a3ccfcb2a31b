"""The key `notify`."""

from oncegate.adapters.jobfile.targets import url, variable_name
from oncegate.adapters.jobfile.values import record, several, word
from oncegate.domain.errors import Invalid
from oncegate.domain.receivers import Ending, Webhook


def receiver(value: object) -> Webhook:
    readers = {"url": url, "secret_env": _key_variable, "on": _endings}
    return Webhook(**record(value, readers, "url", "secret_env"))


def _key_variable(value: object) -> str:
    if str(value).strip().startswith("whsec_"):
        raise Invalid("This is the key itself; give the name of a variable that holds it.")
    return variable_name(value)


def _endings(value: object) -> frozenset[Ending]:
    if not (endings := frozenset(several(value, word(Ending)))):
        raise Invalid(f"The list needs at least one of {', '.join(Ending)}.")
    return endings
