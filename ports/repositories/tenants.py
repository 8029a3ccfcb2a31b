"""Tenants. None is stored as such: a tenant exists for as long as something belongs to it."""

from collections.abc import Collection
from typing import Protocol


class Tenants(Protocol):
    def names(self) -> Collection[str]: ...
