"""Sentences for people, each with a stable code and the values that were filled in."""

from collections.abc import Mapping
from typing import Self


class Message(str):
    """An English sentence that also carries its code and arguments.

    Logs, responses and the database use it as plain text. The console looks the code up in its
    catalogue, so the English wording can change without breaking a translation.
    """

    code: str
    arguments: Mapping[str, str]

    def __new__(cls, text: str, code: str, arguments: Mapping[str, str]) -> Self:
        self = super().__new__(cls, text)
        self.code, self.arguments = code, arguments
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, Mapping[str, str]]]:
        return type(self), (str(self), self.code, self.arguments)


def message(code: str, template: str, /, **arguments: object) -> Message:
    """Fill in the `%(name)s` placeholders of *template*.

    Pass *code* and *template* as literals, because a test collects them from the source.
    """
    values = {
        name: value if isinstance(value, Message) else str(value)
        for name, value in arguments.items()
    }
    return Message(template % values, code, values)
