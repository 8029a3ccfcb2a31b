"""Requests to the admin API, with a saved session."""

from oncegate.domain.errors import Unauthenticated
from oncegate.domain.people.sessions import csrf_token
from oncegate.domain.secret import Secret
from oncegate.entrypoints.admin_client.saved_sessions import SavedSession
from oncegate.entrypoints.client.transport import Connection, Request, Response

API = "api/v1/admin"
TIMEOUT = 30


class SessionConnection(Connection):
    def __init__(self, session: SavedSession) -> None:
        super().__init__(session.url, session.ca_file, TIMEOUT)
        self._session = session

    def _send_as_caller(self, request: Request, seconds: float) -> Response:
        cookie, csrf = self._session.cookie, csrf_token(Secret(self._session.cookie))
        cookies = f"oncegate_session={cookie}; oncegate_csrf={csrf}"
        answer = self._send(request, seconds, {"Cookie": cookies, "X-CSRF-Token": csrf})
        if answer.status == 401 and isinstance(answer.error(), Unauthenticated):
            raise Unauthenticated(
                f"Your session has ended; run 'oncegate login {self._session.url}'."
            )
        return answer
