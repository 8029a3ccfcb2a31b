"""The tables as they are today. The migrations must arrive at exactly this.

Columns are primitive, so that compiled SQL runs on a bare cursor: a time is epoch milliseconds,
and a nested value is JSON text.
"""

from importlib import import_module
from pkgutil import iter_modules

from oncegate.adapters.sql.schema.columns import metadata as metadata

# Each module adds its tables to the metadata, which checks, copies and key rotation go through.
for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)
