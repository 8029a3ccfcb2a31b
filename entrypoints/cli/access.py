"""`access`."""

from oncegate.entrypoints.cli.groups import Group
from oncegate.entrypoints.library.access import Access

group = Group(Access)
