"""Running many bodies in the round trips of one.

A body runs until it asks for rows that have not been fetched, and is stopped there. Once every
body has had its turn, each query is sent once for all who asked it, and the stopped bodies run
again from the start. Their inserts are only noted, and are made together in one commit.

No body of a batch takes a lock, so under READ COMMITTED they are like transactions that overlap
and happen to commit at the same moment. A body that does anything else leaves the batch, before
it has written anything, and runs in a transaction of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, cast

from oncegate.adapters.sql.batching import PendingCall
from oncegate.adapters.sql.postgres import sets
from oncegate.adapters.sql.postgres.session import DIALECT, Session
from oncegate.adapters.sql.postgres.sets import SetStatement
from oncegate.adapters.sql.statements import Connection, Cursor, Row, SharedConnection, Statement
from oncegate.adapters.sql.transaction import SqlTx

ROUNDS = 8
"""How many queries in a row a body may make. Each costs it another run."""

Request = tuple[SetStatement, bytes]
"""A statement, with one set of values."""


# Like `GeneratorExit`, these must get past a body's `except Exception`.
class _NeedsRows(BaseException):
    pass


class _MustRunAlone(BaseException):
    pass


class _NoCursor:
    def __getattr__(self, name: str) -> NoReturn:
        raise _MustRunAlone


class _Rehearsal(SharedConnection):
    """The connection that a batch's bodies see. It sends nothing."""

    def __init__(self, *, writing: bool) -> None:
        super().__init__(cast(Cursor, _NoCursor()), DIALECT)
        self._writing = writing
        self.fetched: dict[Request, list[Row]] = {}
        self.wanted: defaultdict[SetStatement, dict[bytes, None]] = defaultdict(dict)
        self.next_body()

    def next_body(self) -> None:
        self.inserts: list[Request] = []
        self._found_nothing: list[Request] = []
        self.announced = set()

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> int:
        request = _request(statement, values)
        if not (self._writing and request[0].inserts_into):
            raise _MustRunAlone
        self.inserts.append(request)
        return 1

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        query, encoded = request = _request(statement, values)
        if query.inserts_into or (self.inserts and self._inserts_may_change(query)):
            raise _MustRunAlone
        if (rows := self.fetched.get(request)) is None:
            self.wanted[query][encoded] = None
            raise _NeedsRows
        if not rows:
            self._found_nothing.append(request)
        return rows

    def gaps_filled(self) -> set[Request]:
        """The body's queries that found nothing, and that may find what it has inserted since."""
        return {each for each in self._found_nothing if self._inserts_may_change(each[0])}

    def _inserts_may_change(self, query: SetStatement) -> bool:
        return any(f" {insert.inserts_into}" in query.sql for insert, _ in self.inserts)


def _request(statement: Statement, values: Mapping[str, Any]) -> Request:
    form = sets.for_sets(statement, DIALECT)
    if form is None or form.locks or (encoded := form.encode(values)) is None:
        raise _MustRunAlone
    return form, encoded


class Batch:
    """After `run`, each call has its result or its error, or is `left_out` or `postponed`."""

    def __init__(self, new_tx: Callable[[Connection], SqlTx], *, writing: bool) -> None:
        self.left_out: list[PendingCall] = []
        self.postponed: list[PendingCall] = []
        """Those that must see what this batch commits, and can then join the next."""
        self._rehearsal = _Rehearsal(writing=writing)
        self._tx = new_tx(self._rehearsal)
        self._inserts: defaultdict[SetStatement, list[bytes]] = defaultdict(list)
        self._gaps_filled: set[Request] = set()

    def run(self, session: Session, calls: list[PendingCall]) -> None:
        session.begin(writing=False, consistent=False)
        self._rehearsal.now = session.now
        for _ in range(ROUNDS + 1):
            self._fetch(session)
            if not (calls := [call for call in calls if not self._try(session, call)]):
                break
        self.left_out += calls
        if self._inserts:
            session.begin_inserts()
            for insert, rows in self._inserts.items():
                session.cursor.execute(insert.sql, sets.parameters(rows))
            self._rehearsal.tidy_up(session)
            session.commit()

    def _try(self, session: Session, call: PendingCall) -> bool:
        """Returns False if the body must run again."""
        rehearsal = self._rehearsal
        rehearsal.next_body()
        try:
            call.result = call.body(self._tx, *call.args, **call.kwargs)
        except _NeedsRows:
            return False
        except _MustRunAlone:
            self.left_out.append(call)
        except Exception as error:
            call.error = error
        else:
            if rehearsal.inserts:
                self._keep_inserts(session, call)
        return True

    def _keep_inserts(self, session: Session, call: PendingCall) -> None:
        # Two triggers with one key both find no receipt. The second must see that of the first.
        if (gaps := self._rehearsal.gaps_filled()) & self._gaps_filled:
            self.postponed.append(call)
            return
        self._gaps_filled |= gaps
        for insert, row in self._rehearsal.inserts:
            self._inserts[insert].append(row)
        session.announce(*self._rehearsal.announced)

    def _fetch(self, session: Session) -> None:
        while self._rehearsal.wanted:
            query, asked = self._rehearsal.wanted.popitem()
            answers = [self._rehearsal.fetched.setdefault((query, each), []) for each in asked]
            session.cursor.execute(query.sql, sets.parameters(asked))
            for row in session.cursor.fetchall():
                answers[row[0] - 1].append(row[1:])
