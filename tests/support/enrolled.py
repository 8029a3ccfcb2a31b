"""An enrolled worker, played through the use cases."""

from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.queue.turns import Turns
from oncegate.ports.worker_protocol import PROTOCOL, CheckInRequest, Profile, WatchRequest
from oncegate.usecases.access import authentication
from oncegate.usecases.workers import devices, enrolled
from tests.support.driver import HERE

PROFILE = Profile(PROTOCOL)


class Remote:
    """It has the label `web`. Its `caller` stays as the door first admitted it."""

    def __init__(self, driver, name="web-1", jobs=(), groups=("default",)):
        terms = name, DeviceKind.WORKER, jobs, groups, ["web"]
        binding, secret = driver.write(devices.issue, driver.local_caller, *terms)
        self.driver, self.id, self.turns = driver, binding.device.id, Turns()
        self.caller, _ = driver.read(authentication.admit_device, secret, self.id, HERE)

    def request(self, *reports, key="a", free=0):
        """The arguments of `enrolled.check_in`."""
        request = CheckInRequest(PROFILE, key * 32, free, reports)
        return self.caller, self.driver.policy, request, self.turns

    def check_in(self, *reports, **options):
        checked_in = self.driver.write(enrolled.check_in, *self.request(*reports, **options))
        self.turns = checked_in.turns
        return checked_in.answer

    def claim(self, key="a", free=8):
        assignments = self.check_in(key=key, free=free).reply.assignments
        return self.driver.read(lambda tx: [tx.executions.get(each.key[0]) for each in assignments])

    def news(self, key="a", cancelled=()):
        request = WatchRequest(PROFILE, key=key and key * 32, cancelled=frozenset(cancelled))
        return self.driver.read(enrolled.news, self.caller, request)

    def relabel(self, *labels):
        self.driver.write(devices.update, self.driver.local_caller, self.id, None, None, labels)

    def disable(self):
        self.driver.write(devices.disable, self.driver.local_caller, self.id)
