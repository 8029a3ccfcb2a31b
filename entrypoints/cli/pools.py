"""`pools`."""

from oncegate.entrypoints.cli.groups import Group
from oncegate.entrypoints.library.workers import Pools
from oncegate.entrypoints.views.queueing import Pool

COLUMNS = {
    "NAME": "name",
    "SIZE": "size",
    "IN USE": "in_use",
    "WAITING": "waiting",
    "SOURCE": "source",
}

group = Group(Pools, {Pool: COLUMNS})
