"""`gate.keys`."""

from oncegate.domain.errors import Conflict, Misconfigured
from oncegate.entrypoints import home
from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.views.upkeep import OldPepper, Rotation
from oncegate.usecases import keys


class Keys(Part):
    def rotate(self) -> Rotation:
        """Add a pepper, and encrypt the stored jobs under it. Existing tokens keep working.

        Where the `pepper` setting holds it, this completes a change that was made there.
        """
        core = self._core()
        if core.settings.pepper is None:
            home.require_own(core.home / home.PEPPERS)
            try:
                with core.store.exclusive():
                    home.add_pepper(core.home)
            except OSError as error:
                raise Misconfigured(
                    f"Cannot add a pepper in {core.home}: {error.strerror}."
                ) from None
        elif len(set(core.keyring.ids())) == 1:
            raise Conflict(
                "The pepper comes from a setting, so change it there: move it to 'old_peppers', "
                "put a new one in 'pepper', restart every server and worker, and run this again."
            )
        keys.rotate(core.store, core.keyring, core.operator)
        *old, newest = core.keyring.ids()
        needed = core.store.read(keys.needed)
        return Rotation(
            pepper_id=newest,
            old_peppers=[
                OldPepper(id=each, position=position, needed=each in needed)
                for position, each in enumerate(old, 1)
            ],
        )
