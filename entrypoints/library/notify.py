"""`gate.notify`."""

from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.deliveries import SampleResult
from oncegate.usecases.jobs import receivers


class Notify(Part):
    def test(self, job: str | int | None = None) -> list[SampleResult]:
        """Send a sample to each receiver of a job, or else of the setting `notify`.

        This process sends it, with the secrets in its own environment. What waits for a receiver
        that accepts it is sent now.
        """
        runtime = self._runtime()
        if job is None:
            results = receivers.try_own(
                runtime.store, runtime.notifier, runtime.local_caller, runtime.settings.notify
            )
        else:
            results = receivers.try_job(runtime.store, runtime.notifier, runtime.local_caller, job)
        return [SampleResult.of(*each) for each in results]

    def send_now(self, job: str | int | None = None) -> int:
        """End the pause of the deliveries that wait for a retry, and return how many there were.

        A worker then sends them. Without a job, it covers all jobs and the gate's own alerts.
        """
        runtime = self._runtime()
        return runtime.store.write(receivers.send_now, runtime.local_caller, job)


class AsyncNotify(Async[Notify]):
    test = Twin(Notify.test)
    send_now = Twin(Notify.send_now)
