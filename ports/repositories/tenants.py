"""Tenants have no table: a tenant exists for as long as any record belongs to it."""

from collections.abc import Collection
from typing import Protocol


class Tenants(Protocol):
    def names(self) -> Collection[str]: ...
