"""A transaction: the repositories that a use case works with."""

from datetime import datetime
from typing import Protocol

from oncegate.domain.workflows.budget import Budget
from oncegate.ports.randomness import Random
from oncegate.ports.repositories.access import (
    Audit,
    Peppers,
    Replies,
    ServiceAccounts,
    Tenants,
    Tokens,
    Trusts,
    TrustTokens,
)
from oncegate.ports.repositories.alerts import Conditions, Deliveries
from oncegate.ports.repositories.hooks import HookDeliveries, Hooks
from oncegate.ports.repositories.jobs import (
    Backfills,
    Calendars,
    JobNames,
    Jobs,
    Sources,
    StagedApplies,
)
from oncegate.ports.repositories.people import (
    Identities,
    SecondFactors,
    Sessions,
    SpentStates,
    Users,
)
from oncegate.ports.repositories.queue import Pauses, Pools, Queue
from oncegate.ports.repositories.runs import (
    Approvals,
    Executions,
    ExecutionSecrets,
    Output,
    Search,
    Totals,
    WaitingRuns,
)
from oncegate.ports.repositories.upkeep import OverviewSearches, Retention
from oncegate.ports.repositories.workers import (
    AccessTokens,
    DeviceClaims,
    Devices,
    Evidences,
    Workers,
)
from oncegate.ports.repositories.workflows import Items, Workflows


class Tx(Protocol):
    """One transaction, at READ COMMITTED or stronger.

    A body (the function that the store runs) locks the rows that its decisions depend on. If two
    bodies race to insert a row, a unique key fails one, which is run again and then finds the
    other's row. A body must therefore have no side effect outside its transaction.
    """

    random: Random
    tokens: Tokens
    trusts: Trusts
    trust_tokens: TrustTokens
    service_accounts: ServiceAccounts
    identities: Identities
    spent_states: SpentStates
    peppers: Peppers
    users: Users
    sessions: Sessions
    second_factors: SecondFactors
    devices: Devices
    access_tokens: AccessTokens
    device_claims: DeviceClaims
    hooks: Hooks
    hook_deliveries: HookDeliveries
    jobs: Jobs
    executions: Executions
    secrets: ExecutionSecrets
    queue: Queue
    workers: Workers
    workflows: Workflows
    items: Items
    retention: Retention
    search: Search
    staged_applies: StagedApplies
    sources: Sources
    job_names: JobNames
    pools: Pools
    pauses: Pauses
    calendars: Calendars
    waiting_runs: WaitingRuns
    backfills: Backfills
    overview: OverviewSearches
    totals: Totals
    output: Output
    deliveries: Deliveries
    conditions: Conditions
    evidence: Evidences
    replies: Replies
    approvals: Approvals
    tenants: Tenants
    audit: Audit

    @property
    def now(self) -> datetime: ...
    @property
    def budget(self) -> Budget:
        """What is left for this commit. Bodies that share a commit share its budget."""
