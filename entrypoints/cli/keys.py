"""`keys`."""

from oncegate.entrypoints.cli.groups import Call, Group
from oncegate.entrypoints.cli.printing import note, print_json
from oncegate.entrypoints.library.db import Keys
from oncegate.entrypoints.views.maintenance import Rotation

group = Group(Keys)


@group.command(Keys.rotate)
def rotate(call: Call[Rotation]) -> None:
    rotation = call()
    if call.as_json:
        print_json(rotation)
    else:
        print(f"New tokens and all jobs now use the pepper {rotation.pepper_id}.")
        for old in rotation.old_peppers:
            fate = "is still needed" if old.needed else "is needed only by earlier backups"
            print(f"Old pepper {old.position} ({old.id}) {fate}.")
    note("Keep a copy of the new pepper: later backups cannot be restored without it.")
