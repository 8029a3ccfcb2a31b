"""`gate.keys`."""

from oncegate.domain.errors import Conflict, Misconfigured
from oncegate.entrypoints import home
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.views.maintenance import OldPepper, Rotation
from oncegate.usecases import keys


class Keys(Part):
    def rotate(self) -> Rotation:
        """Add a pepper, and encrypt the stored jobs under it. Existing tokens keep working.

        Where the `pepper` setting holds it, this completes a change that was made there.
        """
        runtime = self._runtime()
        if runtime.settings.pepper is None:
            home.require_own(runtime.home / home.PEPPERS)
            try:
                with runtime.store.exclusive():
                    home.add_pepper(runtime.home)
            except OSError as error:
                raise Misconfigured(
                    f"Cannot add a pepper in {runtime.home}: {error.strerror}."
                ) from None
        elif len(set(runtime.keyring.ids())) == 1:
            raise Conflict(
                "The pepper comes from a setting, so change it there: move it to 'old_peppers', "
                "put a new one in 'pepper', restart every server and worker, and run this again."
            )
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
