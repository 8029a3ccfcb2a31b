"""`tenants`."""

from oncegate.entrypoints.cli.groups import Group
from oncegate.entrypoints.library.tenants import Tenants

group = Group(Tenants)
