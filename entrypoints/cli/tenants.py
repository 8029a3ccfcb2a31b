"""`tenants`."""

from oncegate.entrypoints.cli.groups import Group
from oncegate.entrypoints.library.access import Tenants

group = Group(Tenants)
