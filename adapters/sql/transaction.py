"""The SQL repositories on one connection. mypy checks each against its port in `Tx`."""

import secrets
from datetime import datetime

from oncegate.adapters.sql.repositories.audit import Audit
from oncegate.adapters.sql.repositories.backfills import Backfills
from oncegate.adapters.sql.repositories.calendars import Calendars
from oncegate.adapters.sql.repositories.conditions import Conditions
from oncegate.adapters.sql.repositories.deliveries import Deliveries
from oncegate.adapters.sql.repositories.devices import AccessTokens, DeviceClaims, Devices
from oncegate.adapters.sql.repositories.evidence import Evidences
from oncegate.adapters.sql.repositories.execution_secrets import ExecutionSecrets
from oncegate.adapters.sql.repositories.executions import Executions, Search
from oncegate.adapters.sql.repositories.hook_deliveries import HookDeliveries
from oncegate.adapters.sql.repositories.hooks import Hooks
from oncegate.adapters.sql.repositories.items import Items
from oncegate.adapters.sql.repositories.jobs import Jobs
from oncegate.adapters.sql.repositories.output import Output
from oncegate.adapters.sql.repositories.overview import OverviewSearches
from oncegate.adapters.sql.repositories.pauses import Pauses
from oncegate.adapters.sql.repositories.pools import Pools
from oncegate.adapters.sql.repositories.queue import Queue
from oncegate.adapters.sql.repositories.replies import Replies
from oncegate.adapters.sql.repositories.retention import Retention
from oncegate.adapters.sql.repositories.second_factors import SecondFactors
from oncegate.adapters.sql.repositories.sessions import Sessions
from oncegate.adapters.sql.repositories.sources import JobNames, Sources
from oncegate.adapters.sql.repositories.sso import Identities, SpentStates
from oncegate.adapters.sql.repositories.staged_applies import StagedApplies
from oncegate.adapters.sql.repositories.tenants import Tenants
from oncegate.adapters.sql.repositories.tokens import Peppers, Tokens
from oncegate.adapters.sql.repositories.totals import Totals
from oncegate.adapters.sql.repositories.trusts import ServiceAccounts, Trusts, TrustTokens
from oncegate.adapters.sql.repositories.users import Users
from oncegate.adapters.sql.repositories.waiting_runs import Approvals, WaitingRuns
from oncegate.adapters.sql.repositories.workers import Workers
from oncegate.adapters.sql.repositories.workflows import Workflows
from oncegate.adapters.sql.statements import Connection
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.workflows.budget import Budget
from oncegate.ports.keyring import Keyring
from oncegate.ports.transaction import Tx


class SqlTx(Tx):
    def __init__(
        self, db: Connection, keyring: Keyring, definitions: dict[int, Definition]
    ) -> None:
        self.db = db
        self.random = secrets.token_bytes
        self.tokens = Tokens(db)
        self.trusts = Trusts(db)
        self.trust_tokens = TrustTokens(db)
        self.service_accounts = ServiceAccounts(db)
        self.identities = Identities(db)
        self.spent_states = SpentStates(db)
        self.peppers = Peppers(db)
        self.users = Users(db)
        self.sessions = Sessions(db)
        self.second_factors = SecondFactors(db, keyring)
        self.devices = Devices(db)
        self.access_tokens = AccessTokens(db)
        self.device_claims = DeviceClaims(db)
        self.hooks = Hooks(db, keyring)
        self.hook_deliveries = HookDeliveries(db)
        self.jobs = Jobs(db, keyring, definitions)
        self.executions = Executions(db)
        self.secrets = ExecutionSecrets(db, keyring)
        self.queue = Queue(db)
        self.workers = Workers(db)
        self.workflows = Workflows(db)
        self.items = Items(db)
        self.retention = Retention(db)
        self.search = Search(db)
        self.staged_applies = StagedApplies(db, keyring)
        self.sources = Sources(db)
        self.job_names = JobNames(db)
        self.pools = Pools(db)
        self.calendars = Calendars(db)
        self.pauses = Pauses(db)
        self.waiting_runs = WaitingRuns(db)
        self.backfills = Backfills(db)
        self.overview = OverviewSearches(db)
        self.totals = Totals(db)
        self.output = Output(db)
        self.deliveries = Deliveries(db, keyring)
        self.conditions = Conditions(db)
        self.evidence = Evidences(db)
        self.replies = Replies(db)
        self.approvals = Approvals(db)
        self.tenants = Tenants(db)
        self.audit = Audit(db)

    @property
    def now(self) -> datetime:
        return self.db.now

    @property
    def budget(self) -> Budget:
        return self.db.budget
