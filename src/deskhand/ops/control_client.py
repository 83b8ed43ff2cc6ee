"""The one client of the control API. Standard library only, so that commands start quickly."""

import contextlib
import http.client
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from deskhand import daemon_connect
from deskhand.base.errors import Outcome, Retry, Stage, ToolError, Unavailable
from deskhand.base.state import State
from deskhand.ops import notes


class Unreachable(Unavailable):
    pass


class Control:
    def __init__(self, state: State, timeout: float | None = None) -> None:
        # The lock comes first: after a crash another program may have the port, and must not be sent the token.
        self.port = (
            notes.read(state, "daemon").get("control_port") if daemon_connect.is_running(str(state.folder)) else None
        )
        if self.port is None:
            raise Unreachable("server_unavailable", "Deskhand is not running. Start it with `deskhand start`.")
        self.token, self._timeout = state.control_token, timeout

    def get(self, *path: str, **query: Any) -> Any:
        return self._request("GET", _url(path) + "?" + urlencode(_given(query)), None)

    def send(self, method: str, /, *path: str, **body: Any) -> Any:
        return self._request(method, _url(path), json.dumps(_given(body)).encode())

    def dashboard_once(self, page: str | None = None) -> str:
        """A browser's command line is open to other users, so it gets a ticket that works once and not the token."""
        fragment = _given({"ticket": self.send("POST", "tickets")["ticket"], "page": page})
        return f"http://127.0.0.1:{self.port}/#{urlencode(fragment)}"

    def events(self, attend: str) -> Iterator[set[str]]:
        """The topics that changed, until the daemon stops. An empty set comes first, and every few seconds."""
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=self._timeout)
        ) as connection:
            try:
                connection.request(
                    "GET", f"/api/events?attend={attend}", None, {"Authorization": f"Bearer {self.token}"}
                )
                if (response := connection.getresponse()).status != 200:
                    raise ToolError("server_error", f"Deskhand answered {response.status}.")
                yield from (set(json.loads(line[5:])) for line in response if line.startswith(b"data:"))
            except (OSError, ValueError, http.client.HTTPException):
                raise Unreachable("server_unavailable", "Deskhand does not answer.") from None

    def _request(self, method: str, url: str, body: bytes | None) -> Any:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=self._timeout)
        try:
            connection.request(method, url, body, {"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            answer = json.loads(response.read()) if "json" in response.getheader("content-type", "") else None
        except (OSError, http.client.HTTPException) as error:
            outcome = Outcome.NOT_EXECUTED if isinstance(error, ConnectionRefusedError) or not body else Outcome.UNKNOWN
            raise Unreachable(
                "server_unavailable", "Deskhand did not answer. See `deskhand status`.", outcome=outcome
            ) from None
        finally:
            connection.close()
        if response.status == 200:
            return answer
        raise from_contract(
            answer["error"] if answer else {"code": "server_error", "message": f"Deskhand answered {response.status}."},
            response.status,
        )


def from_contract(contract: dict[str, Any], status: int = 500) -> ToolError:
    stage, outcome, retry = (contract.pop(name, None) for name in ("stage", "outcome", "retry"))
    error = ToolError(
        **contract,
        stage=Stage(stage or "run"),
        outcome=Outcome(outcome or "unknown"),
        retry=Retry(retry or "observe_again"),
    )
    error.status = status
    return error


def _url(path: tuple[str, ...]) -> str:
    return "/api/" + "/".join(quote(part, safe="") or "-" for part in path)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
