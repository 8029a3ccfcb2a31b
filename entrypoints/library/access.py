"""`gate.access`."""

from oncegate.domain.access.authorization import Action
from oncegate.entrypoints.library.inputs import JobName
from oncegate.entrypoints.library.operations import Get, M, Part
from oncegate.entrypoints.views.starters import JobAccess, Starter
from oncegate.usecases.jobs import start_rights


class Access(Part[M]):
    @Get("/jobs/{job}/access", Action.READ_ACCESS, "show_job_access", answer=JobAccess)
    async def who(self, job: JobName) -> list[Starter]:
        """List everything that can start a job, such as tokens, people and schedules.

        Whoever can open the gate's home can start it too, and is not listed.
        """
        return list(map(Starter.copy_of, await self._transport.read(start_rights.of_job, job)))
