"""`gate.devices`."""

from collections.abc import Callable

from oncegate.domain import filters
from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.principals import LocalPrincipal
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.text import member
from oncegate.entrypoints.library.part import Names, Part, names
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views import Device, IssuedDevice
from oncegate.ports.transaction import Tx
from oncegate.usecases.workers import devices

DeviceList = list[Device]


class Devices(Part):
    def issue(
        self, name: str, *, kind: str = "direct", jobs: Names = (), groups: Names = ()
    ) -> IssuedDevice:
        """*kind* is `direct` or `paired`. The secret is in `.secret`, this once."""
        runtime, wanted = self._runtime(), member(kind, DeviceKind, "kind")
        binding, secret = runtime.store.write(
            devices.issue, runtime.local_caller, name, wanted, names(jobs), names(groups)
        )
        return IssuedDevice.of(binding, secret=secret.value)

    def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> DeviceList:
        page = self._pages(devices.page, self._filter(filters.Devices, locals()))(EVERYTHING)
        return [Device.of(binding) for binding in page.records]

    def enable(self, device_id: str) -> Device:
        return self._change(devices.enable, device_id)

    def disable(self, device_id: str) -> Device:
        """Also ends its access tokens, which enabling does not revive."""
        return self._change(devices.disable, device_id)

    def revoke(self, device_id: str) -> Device:
        """End it for good. The executions that it holds become LOST."""
        return self._change(devices.revoke, device_id)

    def unbind(self, device_id: str) -> Device:
        """Free it for the next buyer who signs in, and end its access tokens."""
        return self._change(devices.unbind, device_id)

    def _change(
        self, body: Callable[[Tx, LocalPrincipal, str], devices.Binding], key: str
    ) -> Device:
        runtime = self._runtime()
        return Device.of(runtime.store.write(body, runtime.local_caller, key))


class AsyncDevices(Async[Devices]):
    issue = Twin(Devices.issue)
    list = Twin(Devices.list)
    enable = Twin(Devices.enable)
    disable = Twin(Devices.disable)
    revoke = Twin(Devices.revoke)
    unbind = Twin(Devices.unbind)
