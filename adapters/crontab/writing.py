"""The text of the job file. tomli-w writes every key and value; it cannot write comments."""

from collections.abc import Iterable, Iterator, Mapping

import tomli_w

HEADER = """\
# Imported from a crontab. Unlike cron, the worker keeps a command's output and does not mail it,
# passes on its own PATH unless one is set here, and ends what a command leaves running.
"""

Keys = Mapping[str, str]


def table(title: str, keys: Keys, env: Keys, *, above: Iterable[str], mail_to: str = "") -> str:
    """The table *title*, after the comments *above*."""
    lines = ["\n", *map(comment, above), f"[{title}]\n", tomli_w.dumps(keys)]
    lines += (f"env.{tomli_w.dumps({name: value})}" for name, value in env.items())
    return "".join([*lines, *map(comment, _notify(mail_to))])


def comment(text: str) -> str:
    """TOML allows no control character but the tab in a comment."""
    shown = (each if each.isprintable() or each == "\t" else ascii(each)[1:-1] for each in text)
    return "".join(shown) + "\n"


def _notify(mail_to: str) -> Iterator[str]:
    if mail_to:
        yield f"# Set MAIL_URL to mailtos://USER:PASSWORD@SERVER?to={mail_to} and uncomment:"
        yield '# notify = [{ to = { secret_env = "MAIL_URL" }, output = true }]'
