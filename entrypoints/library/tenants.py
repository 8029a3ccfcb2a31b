"""`gate.tenants`."""

from oncegate.entrypoints.library.part import Part
from oncegate.entrypoints.library.twins import Async, Twin
from oncegate.entrypoints.views.tenants import Tenant
from oncegate.usecases.access import tenants

TenantList = list[Tenant]


class Tenants(Part):
    def list(self) -> TenantList:
        """Every tenant that has a job or a credential, by name."""
        runtime = self._runtime()
        found = runtime.store.read(tenants.names, runtime.local_caller)
        return [Tenant(name=name) for name in found]


class AsyncTenants(Async[Tenants]):
    list = Twin(Tenants.list)
