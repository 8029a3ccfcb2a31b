"""Runs many bodies in the round trips of one.

A body is stopped when it asks for rows that the batch has not fetched. Once every body has had its
turn, each query is sent once for all that asked for it, and the stopped bodies run again from the
start. Their inserts are collected, and stored together in one commit.

A query that `seldom_finds` a row does not stop its body, which goes on as if there were none. What
the body then did counts only once the query has confirmed that; otherwise the body runs again.

No body in a batch takes a lock, so under READ COMMITTED they behave like overlapping transactions
that commit at the same moment. A body that locks, updates or deletes leaves the batch before it
has written anything, and runs again in a transaction of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, cast

from oncegate.adapters.sql.batching import PendingCall
from oncegate.adapters.sql.postgres.bulk import DIALECT, Bulk, bulk_form, parameters
from oncegate.adapters.sql.postgres.session import Session
from oncegate.adapters.sql.statements import Connection, Cursor, Insert, Row, Statement
from oncegate.adapters.sql.transaction import SqlTx

MOST_ROUNDS = 8
"""A body that needs more round trips leaves the batch, so that it does not delay the others."""

Request = tuple[Bulk, bytes]
"""A statement with one set of values."""


# These two are no `Exception`, so that a body does not catch them.
class _NeedsRows(BaseException):
    pass


class _LeaveBatch(BaseException):
    pass


class _NoCursor:
    def __getattr__(self, name: str) -> NoReturn:
        raise _LeaveBatch


@dataclass(slots=True)
class _Run:
    """What a body did in one run."""

    inserts: list[Request] = field(default_factory=list)
    found_nothing: list[Request] = field(default_factory=list)
    announced: set[str] = field(default_factory=set)
    has_guessed: bool = False
    """Whether `found_nothing` holds a query that had not been sent yet."""
    result: object = None

    def has_inserted_into(self, query: Bulk) -> bool:
        return any(insert.tables & query.tables for insert, _ in self.inserts)


class _Recorder(Connection):
    """The connection that a batch's bodies see. It records statements, and sends nothing."""

    def __init__(self, *, writing: bool) -> None:
        super().__init__(cast(Cursor, _NoCursor()), DIALECT)
        self._writing = writing
        self.fetched: dict[Request, list[Row]] = {}
        self.wanted: defaultdict[Bulk, dict[bytes, None]] = defaultdict(dict)
        self.before_commit: dict[tuple[Statement, Hashable], Mapping[str, Any]] = {}

    def next_run(self) -> _Run:
        self._run = _Run()
        self.announced = self._run.announced
        return self._run

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> int:
        if not (self._writing and isinstance(statement, Insert)):
            raise _LeaveBatch
        self._run.inserts.append(_request(statement, values))
        return 1

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        request, run = _request(statement, values), self._run
        if run.inserts and run.has_inserted_into(request[0]):
            raise _LeaveBatch  # The query would miss the body's own rows, which are not stored yet.
        if (rows := self.fetched.get(request)) is None:
            self.wanted[request[0]][request[1]] = None
            if not statement.seldom_finds:
                raise _NeedsRows
            rows, run.has_guessed = [], True
        if not rows:
            run.found_nothing.append(request)
        return rows

    def run_before_commit(self, statement: Statement, /, **values: Hashable) -> None:
        self.before_commit[statement, tuple(values.items())] = values


def _request(statement: Statement, values: Mapping[str, Any]) -> Request:
    bulk = bulk_form(statement)
    if bulk is None or bulk.locks_rows or statement.waits or not (encoded := bulk.encode(values)):
        raise _LeaveBatch
    return bulk, encoded


class Batch:
    """After `run`, each call has its result or its error, or is `left_out` or `postponed`."""

    def __init__(
        self, session: Session, new_tx: Callable[[Connection], SqlTx], *, writing: bool
    ) -> None:
        self._session, self._db = session, _Recorder(writing=writing)
        self._tx = new_tx(self._db)
        self.left_out: list[PendingCall] = []
        self.postponed: list[PendingCall] = []
        """Calls that must see what this batch commits, and can then join the next batch."""
        self._inserts: defaultdict[Bulk, list[bytes]] = defaultdict(list)
        self._claimed_keys: set[Request] = set()
        self._unconfirmed: dict[int, _Run] = {}

    def run(self, calls: list[PendingCall]) -> None:
        self._session.begin(writing=False, consistent=False)
        self._db.now = self._session.now
        for _ in range(MOST_ROUNDS + 1):
            self._fetch_wanted()
            if not (calls := [call for call in calls if not self._try(call)]):
                break
        self.left_out += calls
        if self._inserts:
            self._commit()

    def _try(self, call: PendingCall) -> bool:
        """Run a body, unless its guesses were right. Return False if it needs another round."""
        run = self._unconfirmed.pop(id(call), None)
        if run and not any(self._db.fetched[each] for each in run.found_nothing):
            self._accept(call, run)
            return True
        run = self._db.next_run()
        try:
            run.result = call.body(self._tx, *call.args, **call.kwargs)
        except _NeedsRows:
            return False
        except _LeaveBatch:
            if not run.has_guessed:
                self.left_out.append(call)
        except Exception as error:
            if not run.has_guessed:
                call.error = error
        else:
            if run.has_guessed:
                self._unconfirmed[id(call)] = run
            else:
                self._accept(call, run)
        return not run.has_guessed

    def _accept(self, call: PendingCall, run: _Run) -> None:
        call.result = run.result
        if not run.inserts:
            return
        # Two triggers with one key both find no receipt, and both insert one. The second is
        # postponed, so that it finds the first's receipt and the unique index fails no batch.
        keys = {each for each in run.found_nothing if run.has_inserted_into(each[0])}
        if keys & self._claimed_keys:
            self.postponed.append(call)
            return
        self._claimed_keys |= keys
        for insert, row in run.inserts:
            self._inserts[insert].append(row)
        self._session.announce(*run.announced)

    def _fetch_wanted(self) -> None:
        while self._db.wanted:
            query, sets = self._db.wanted.popitem()
            answers = [self._db.fetched.setdefault((query, each), []) for each in sets]
            self._session.cursor.execute(query.sql, parameters(sets))
            for row in self._session.cursor.fetchall():
                answers[row[0] - 1].append(row[1:])

    def _commit(self) -> None:
        self._session.begin_inserts()
        for insert, rows in self._inserts.items():
            self._session.cursor.execute(insert.sql, parameters(rows))
        for (statement, _), values in self._db.before_commit.items():
            self._session.execute(statement, values)
        self._session.commit()
