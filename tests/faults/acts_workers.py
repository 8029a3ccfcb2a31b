"""Acts for enrolled workers."""

from datetime import timedelta

from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.principals import Origin
from oncegate.domain.queue.turns import Turns
from oncegate.domain.runs.executions import Outcome, Status
from oncegate.domain.runs.output import NewOutput
from oncegate.ports.work import Report
from oncegate.ports.worker_protocol import Announcement, CheckInRequest, Profile, WatchRequest
from oncegate.usecases.access import authentication
from oncegate.usecases.upkeep import monitoring
from oncegate.usecases.workers import devices, enrolled, workers

PROFILE, HERE, LEFT = Profile(1), Announcement("1.0", 8), Announcement("1.0", 0)


def furnish(w):
    def enrol(name, said):
        terms = name, DeviceKind.WORKER, ["remote"], [], ["web"]
        binding, secret = w.write(devices.issue, w.local_caller, *terms)
        caller, _ = w.read(authentication.admit_device, secret, binding.device.id, Origin())
        w.write(enrolled.announce, caller, PROFILE, said)
        return caller

    w.job("remote", runs_on=("web",))
    w.web, w.gone = enrol("web-1", HERE), enrol("web-2", LEFT)
    held = w.run("remote")
    w.remote_end = Report(held.id, 1, 0, NewOutput.of(b"done"), Outcome(Status.SUCCESS))
    _check_in(w, "a", free=1)
    w.run("remote")


def _check_in(w, key, **fields):
    request = CheckInRequest(PROFILE, key * 32, **fields)
    return w.write(enrolled.check_in, w.web, w.policy, request, Turns())


def _alert(w):
    long_ago = w.runtime.now() - timedelta(hours=1)
    absences = monitoring.check_workers(w.store, (), {})
    monitoring.check_workers(w.store, (), dict.fromkeys(absences, long_ago))


READS = {
    "watch": lambda w: w.read(enrolled.news, w.web, WatchRequest(PROFILE, key="b" * 32)),
    "look at a worker's record": lambda w: w.read(enrolled.is_announced, w.web, PROFILE, HERE),
    "find work that no enrolled worker can take": lambda w: w.read(workers.unserved),
}
WRITES = {
    "check in from afar": lambda w: _check_in(w, "b", free=1, reports=(w.remote_end,)),
    "report from afar": lambda w: w.write(
        enrolled.report, w.web, w.policy, PROFILE, [w.remote_end]
    ),
    "announce a worker": lambda w: w.write(enrolled.announce, w.gone, PROFILE, HERE),
    "relabel a worker": lambda w: w.write(
        devices.update, w.local_caller, w.web.device_id, None, None, ["db"]
    ),
    "alert about a worker that is away": _alert,
}
