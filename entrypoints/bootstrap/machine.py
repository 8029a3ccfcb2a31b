"""Facts about this machine."""

from oncegate.adapters.machine import boot_id as boot_id
