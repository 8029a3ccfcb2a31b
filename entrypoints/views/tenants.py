"""Tenants, as commands and the library show them."""

from oncegate.entrypoints.views.base import View


class Tenant(View):
    name: str
