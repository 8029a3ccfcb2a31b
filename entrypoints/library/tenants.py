"""`gate.tenants`."""

from oncegate.entrypoints.library.operations import Local, M, Part
from oncegate.entrypoints.views.tenants import Tenant
from oncegate.usecases.access import tenants

TenantList = list[Tenant]


class Tenants(Part[M]):
    @Local()
    def list(self) -> TenantList:
        """List every tenant that has a job or a credential, by name."""
        return [Tenant(name=name) for name in self._read(tenants.names)]
