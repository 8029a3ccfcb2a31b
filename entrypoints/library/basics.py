"""The operations of the gate itself, such as `gate.trigger`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated

from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration
from oncegate.domain.runs.idempotency import TriggerRequest, optional_key
from oncegate.domain.runs.later import Later
from oncegate.entrypoints.library.inputs import (
    DespitePause,
    JobName,
    Key,
)
from oncegate.entrypoints.library.operations import (
    Get,
    Input,
    Local,
    M,
    Post,
)
from oncegate.entrypoints.library.pauses import Pausing
from oncegate.entrypoints.views import ExecutionDetail, JobChange
from oncegate.entrypoints.views.maintenance import GateStatus
from oncegate.usecases.runs import executions, triggers

Params = Annotated[Mapping[str, object] | None, Input("The job's parameters.")]
RUN_AT = Input("Do not run before this time (UTC unless it says).", "TIME", "--at")
DELAY = Input("Run after this long, such as 10m.", "DURATION")


class Basics(Pausing[M]):
    @Post(
        "/jobs/{job}/executions",
        Action.START_JOBS,
        "start_job",
        body="TriggerBody",
        in_query=("despite_pause",),
        status=202,
    )
    async def trigger(
        self,
        job: JobName,
        *,
        key: Key = None,
        params: Params = None,
        run_at: Annotated[datetime | str | None, RUN_AT] = None,
        delay: Annotated[Duration | None, DELAY] = None,
        despite_pause: DespitePause = False,
        connection: object = None,
    ) -> ExecutionDetail:
        """Start a job. A key that you have used before gives what it started then.

        In the library, with your SQLAlchemy `connection` or session on the gate's PostgreSQL, the
        start is part of your transaction, and the job runs if that commits.
        """
        later = Later.of(run_at, delay)
        request = TriggerRequest.of(job, params or {}, optional_key(key), later=later)
        request = request.overriding_pauses(despite_pause)
        if connection is not None:
            detail = self._runtime.start_within(connection, triggers.trigger_deferred, request)
        else:
            started = await self._transport.start(triggers.trigger, request)
            detail = await self._transport.read(executions.detail, started.execution.id)
        return ExecutionDetail.detailed(detail)

    @Get("/status", Action.READ_EXECUTIONS, "show_status")
    async def status(self) -> GateStatus:
        """List what needs attention now, as far as your role and grant reach."""
        found = await self._transport.read(self._runtime.overview)
        return GateStatus.of(found, await self._in_force())

    @Local()
    def prune(self) -> list[JobChange]:
        """Remove the tenant's decorated jobs that this gate does not define.

        It is never automatic, because another application may be the one that does.
        """
        changes = self._runtime.store_decorated(prune=True)
        return [JobChange.copy_of(change) for change in changes if change.action == "pruned"]

    @Local(opens=False)
    def close(self) -> None:
        """Let go of connections and threads. A later call takes them up again."""
        self._runtime.close()
