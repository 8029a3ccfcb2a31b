"""`gate.notify`."""

from typing import Annotated

from oncegate.domain.access.authorization import Action
from oncegate.entrypoints.library.operations import (
    Input,
    Local,
    M,
    Part,
    Post,
)
from oncegate.entrypoints.views.deliveries import Released, SampleResult
from oncegate.usecases.jobs import receivers

OF_SAMPLE = Input("Without one, the setting 'notify' is tested.")
OF_DELIVERIES = Input("Without one, every job that you may see and, on the gate, its own alerts.")


class Notify(Part[M]):
    @Local()
    def test(self, job: Annotated[str | int | None, OF_SAMPLE] = None) -> list[SampleResult]:
        """Send a sample to each receiver of a job. The command exits with 1 unless all accept it.

        This process sends it, with the secrets in its own environment. The deliveries that wait for
        a receiver that accepts it are sent now.
        """
        runtime = self._runtime
        if job is None:
            results = receivers.try_own(
                runtime.store, runtime.notifier, runtime.local_caller, runtime.settings.notify
            )
        else:
            results = receivers.try_job(runtime.store, runtime.notifier, runtime.local_caller, job)
        return [SampleResult.of(*each) for each in results]

    @Post(
        "/deliveries/send-now",
        Action.REDELIVER,
        "send_deliveries_now",
        answer=Released,
        says="Deliveries that waited for a retry and are now due: {count}",
    )
    async def send_now(self, job: Annotated[str | int | None, OF_DELIVERIES] = None) -> int:
        """End the pause of the deliveries that wait for a retry. A worker then sends them."""
        return await self._transport.write(receivers.send_now, job)
