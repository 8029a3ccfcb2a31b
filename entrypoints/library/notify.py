"""`gate.notify`."""

from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.deliveries import SampleResult
from oncegate.usecases import receivers


class Notify(Part):
    def test(self, job: str | int | None = None) -> list[SampleResult]:
        """Send a sample to each receiver of a job, or else of the setting `notify`.

        This process sends it, with the secrets in its own environment.
        """
        runtime = self._runtime()
        if job is None:
            results = receivers.try_own(runtime.notifier, runtime.settings.notify)
        else:
            results = receivers.try_job(runtime.store, runtime.notifier, runtime.local_caller, job)
        return [SampleResult.of(*each) for each in results]


class AsyncNotify(Async[Notify]):
    test = Twin(Notify.test)
