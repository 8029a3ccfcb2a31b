"""`gate.access`."""

from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.starters import Starter
from oncegate.usecases.jobs import start_rights


class Access(Part):
    def who(self, job: str | int) -> list[Starter]:
        """Everything that can start the job, besides whoever can open the home."""
        runtime = self._runtime()
        found = runtime.store.read(start_rights.of_job, runtime.local_caller, job)
        return [Starter.copy_of(starter) for starter in found]


class AsyncAccess(Async[Access]):
    who = Twin(Access.who)
