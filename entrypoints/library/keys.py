"""`gate.keys`."""

from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.maintenance import OldPepper, Rotation
from oncegate.usecases.upkeep import keys


class Keys(Part):
    def rotate(self) -> Rotation:
        """Add a pepper, and encrypt the stored jobs under it. Existing tokens keep working.

        Where the `pepper` setting holds it, this completes a change that was made there.
        """
        runtime = self._runtime()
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


class AsyncKeys(Async[Keys]):
    rotate = Twin(Keys.rotate)
