"""`gate.keys`."""

from oncegate.entrypoints.library.operations import Local, M, Part
from oncegate.entrypoints.views.maintenance import OldPepper, Rotation
from oncegate.usecases.upkeep import keys


class Keys(Part[M]):
    @Local()
    def rotate(self) -> Rotation:
        """Move to a new pepper. Existing tokens keep working.

        Where the `pepper` setting holds the peppers, this completes a change that was made there.
        """
        runtime = self._runtime
        keys.add_pepper(runtime.database, runtime.home_folder)
        keys.rotate(runtime.store, runtime.keyring, runtime.local_caller)
        *old, newest = runtime.keyring.ids()
        needed = runtime.store.read(keys.needed)
        return Rotation(
            pepper_id=newest,
            old_peppers=[
                OldPepper(id=each, position=position, needed=each in needed)
                for position, each in enumerate(old, 1)
            ],
        )
