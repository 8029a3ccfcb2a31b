"""`gate.devices`."""

from typing import Annotated

from oncegate.domain import filters
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.paging import Page
from oncegate.domain.text import member
from oncegate.entrypoints.library.inputs import (
    GROUPS,
    JOBS,
    Names,
    names,
)
from oncegate.entrypoints.library.operations import (
    Input,
    Listing,
    Local,
    M,
    Part,
    Post,
)
from oncegate.entrypoints.views import Device, IssuedDevice
from oncegate.usecases.workers import devices

DeviceId = Annotated[str, Input("A device's id.", "ID")]
KIND = Input(
    "A paired device also needs a buyer. A worker runs 'oncegate worker --url'.",
    "direct|paired|worker",
)
LABELS = Input("Let a worker run the jobs whose 'runs_on' needs it.", "LABEL", "--label")


class Devices(Part[M]):
    @Local(adds=True)
    def issue(
        self,
        name: Annotated[str, Input("What people call it.", "NAME")],
        *,
        kind: Annotated[str, KIND] = "direct",
        jobs: Annotated[Names, JOBS] = (),
        groups: Annotated[Names, GROUPS] = (),
        labels: Annotated[Names, LABELS] = (),
    ) -> IssuedDevice:
        """Enrol a device. Its secret is shown this once."""
        wanted = name, member(kind, DeviceKind, "kind"), names(jobs), names(groups)
        binding, secret = self._write(devices.issue, *wanted, names(labels))
        return IssuedDevice.of(binding, secret=secret.value)

    @Listing("/devices", Action.READ_DEVICES, "list_devices", filters.Devices)
    async def list(
        self, *, name: str | None = None, status: str | None = None, sort: str | None = None
    ) -> Page[Device]:
        """List devices, newest first."""
        return (await self._transport.page(devices.page, filters.Devices, locals())).map(Device.of)

    @Local()
    def update(
        self,
        device_id: DeviceId,
        *,
        jobs: Annotated[Names | None, JOBS] = None,
        groups: Annotated[Names | None, GROUPS] = None,
        labels: Annotated[Names | None, LABELS] = None,
    ) -> Device:
        """Replace a device's grant, or a worker's labels. Its running attempts go on."""
        wanted = names(jobs), names(groups), names(labels)
        return Device.of(self._write(devices.update, device_id, *wanted))

    @Local()
    def enable(self, device_id: DeviceId) -> Device:
        """Let a disabled device in again."""
        return Device.of(self._write(devices.enable, device_id))

    @Local()
    def disable(self, device_id: DeviceId) -> Device:
        """Keep a device out until it is enabled, and end its access tokens for good."""
        return Device.of(self._write(devices.disable, device_id))

    @Post("/devices/{id}/revoke", Action.REVOKE_DEVICES, "revoke_device")
    async def revoke(self, device_id: DeviceId) -> Device:
        """End a device for good. The executions that it holds become LOST."""
        return Device.of(await self._transport.write(devices.revoke, device_id))

    @Local()
    def unbind(self, device_id: DeviceId) -> Device:
        """Free a paired device for the next buyer, and end its access tokens."""
        return Device.of(self._write(devices.unbind, device_id))
