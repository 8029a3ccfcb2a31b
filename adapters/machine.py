"""Facts about the machine that this process runs on."""

import subprocess
import sys
from pathlib import Path


def boot_id() -> str:
    """Text that changes when the machine boots, and at no other time."""
    if sys.platform == "linux":
        return Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
    command = ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()  # noqa: S603
