"""A transaction: the repositories that a use case works with."""

from datetime import datetime
from typing import Protocol

from oncegate.ports.repositories.audit import Audit
from oncegate.ports.repositories.deliveries import Conditions, Deliveries
from oncegate.ports.repositories.devices import AccessTokens, Claims, Devices, Evidences
from oncegate.ports.repositories.executions import Executions, Output, Totals
from oncegate.ports.repositories.jobs import Jobs
from oncegate.ports.repositories.queue import Queue
from oncegate.ports.repositories.replies import Replies
from oncegate.ports.repositories.tokens import Peppers, Tokens
from oncegate.ports.repositories.users import Sessions, Users


class Tx(Protocol):
    """One transaction, at READ COMMITTED or stronger.

    A body locks the rows that it decides on. Where there is no row to lock yet, a unique key
    decides: the loser's body is run again, and then finds the winner. So a body has no effect
    outside its transaction.
    """

    @property
    def now(self) -> datetime: ...
    @property
    def tokens(self) -> Tokens: ...
    @property
    def peppers(self) -> Peppers: ...
    @property
    def users(self) -> Users: ...
    @property
    def sessions(self) -> Sessions: ...
    @property
    def devices(self) -> Devices: ...
    @property
    def access_tokens(self) -> AccessTokens: ...
    @property
    def claims(self) -> Claims: ...
    @property
    def jobs(self) -> Jobs: ...
    @property
    def executions(self) -> Executions: ...
    @property
    def queue(self) -> Queue: ...
    @property
    def totals(self) -> Totals: ...
    @property
    def output(self) -> Output: ...
    @property
    def deliveries(self) -> Deliveries: ...
    @property
    def conditions(self) -> Conditions: ...
    @property
    def evidence(self) -> Evidences: ...
    @property
    def replies(self) -> Replies: ...
    @property
    def audit(self) -> Audit: ...
