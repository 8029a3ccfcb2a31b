"""The text of the job file. tomli-w writes every key and value; it cannot write comments."""

from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

import tomli_w

from oncegate.domain.jobs.targets import SecretEnv

HEADER = """\
# Imported from a crontab. Unlike cron, the worker keeps a command's output and does not mail it,
# passes on its own PATH unless one is set here, and ends what a command leaves running.
"""

Keys = Mapping[str, object]
Env = Mapping[str, str | SecretEnv]


def table(title: str, keys: Keys, env: Env, *, above: Iterable[str], mail_to: str = "") -> str:
    """The table *title*, after the comments *above*."""
    lines = ["\n", *map(comment, above), f"[{title}]\n", tomli_w.dumps(keys)]
    lines += (_variable(name, value) for name, value in env.items())
    return "".join([*lines, *map(comment, _notify(mail_to))])


def comment(text: str) -> str:
    """TOML allows no control character but the tab in a comment."""
    shown = (each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in text)
    return "".join(shown) + "\n"


def _variable(name: str, value: str | SecretEnv) -> str:
    if isinstance(value, SecretEnv):
        return f'env.{name} = {{ secret_env = "{value.secret_env}" }}\n'
    return f"env.{tomli_w.dumps({name: value})}"


def _notify(mail_to: str) -> Iterator[str]:
    recipients = [quote(each, "@") for each in mail_to.replace(",", " ").split()]
    if not all("@" in each for each in recipients):
        yield "# If the worker's machine has a mail server on port 25, uncomment:"
        yield f"# notify = [{', '.join(map(_local_receiver, recipients))}]"
    elif recipients:
        # The login goes in the query, because Apprise misreads an "@" in it before the host.
        url = f"mailtos://SERVER?user=USER&pass=PASSWORD&from=SENDER&to={','.join(recipients)}"
        yield f"# Set MAIL_URL to {url} and uncomment:"
        yield '# notify = [{ to = { secret_env = "MAIL_URL" }, output = true }]'


def _local_receiver(recipient: str) -> str:
    """Apprise drops a name that has no domain, and `name@localhost` too if it is in a list."""
    to = recipient if "@" in recipient else f"{recipient}@localhost"
    return f'{{ to = "mailto://localhost?from=oncegate@localhost&to={to}", output = true }}'
