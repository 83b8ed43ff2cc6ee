"""The gate, the packs and the control API in this process, on a loop of their own so that tests stay plain."""

import asyncio
import contextlib
import functools
import threading

import httpx2
import uvloop
from starlette.responses import Response

from deskhand.base.errors import ToolError
from deskhand.base.state import State
from deskhand.gate.call import Request
from deskhand.gate.gate import Gate
from deskhand.gate.services import Services
from deskhand.gate.tokens import Caller, Client
from deskhand.ops.tunnels import Tunnel
from deskhand.server.agent_port import AgentPort
from deskhand.server.control.app import ControlPort
from support import blocking
from support.disk import until
from support.installed import write_settings


class Agent:
    shown_bytes = None
    """Set it for a client that shows only so much of a reply."""

    def __init__(self, desk, caller):
        self._desk, self.caller = desk, caller

    def begin(self, tool, /, **arguments):
        """A future of the reply. Cancelling it cancels the call."""
        return self._desk.submit(
            self._desk.gate.call(Request(self.caller, tool, arguments, shown_bytes=self.shown_bytes))
        )

    def ok(self, tool, /, **arguments):
        return self.begin(tool, **arguments).result(90).data

    def refused(self, tool, /, **arguments):
        call = self.begin(tool, **arguments)
        error = call.exception(90)
        assert isinstance(error, ToolError), error or call.result()
        return error.contract | {"message": error.message}


class Desk(Agent):
    """It is itself an agent, of the client `tester`. `agent` gives others."""

    def __init__(self, home, extra_packs=(), settings=None, *, lazy=False):
        super().__init__(self, Caller(Client("tester")))
        self.home, self.work, self.state = home, home / "work", home / ".deskhand"
        self.work.mkdir(exist_ok=True)
        self._settings, self._packs = {"workspaces": [str(self.work)], "dialogs": False}, extra_packs
        self._is_lazy = lazy
        self.configure(**settings or {})
        self._open()

    def _open(self):
        started = threading.Event()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._serve(started)), daemon=True)
        self._thread.start()
        assert started.wait(30)

    async def _serve(self, started):
        self._loop, self.services = asyncio.get_running_loop(), Services(State(self.state))
        async with (gate := Gate(self.services)).running():
            self.services.provide(Tunnel(self.services, 0))
            self.port = AgentPort(self.services, Response(status_code=204))
            blocking.serving.add(self._loop)
            await gate.packs.where(lambda _: not self._is_lazy)
            for pack in self._packs:
                await gate.packs.add(pack)
            self.gate, self._control = gate, functools.cache(lambda: ControlPort(self.services))
            started.set()
            await self.services.stopping.wait()
            blocking.serving.discard(self._loop)

    def submit(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def configure(self, **settings):
        self._settings |= settings
        write_settings(self.state / "settings.toml", self._settings)
        return self

    def agent(self, client="tester", conversation="", **caller):
        return Agent(self, Caller(Client(client), (conversation,) if conversation else (), **caller))

    def control(self, method, path, /, expect=200, **body):
        async def request():
            headers = {"Authorization": f"Bearer {self.services.state.control_token}"}
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(self._control()), headers=headers) as client:
                return await client.request(method, f"http://127.0.0.1/api/{path}", json=body or None)

        response = self.submit(request()).result(90)
        assert response.status_code == expect, response.text
        return response.json() if expect == 200 else response.json()["error"]

    def http(self, method, url, /, **options):
        """A request to the agent port. In place of MCP, one that is let through is answered with 204."""

        async def request():
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(self.port)) as client:
                return await client.request(method, url, **options)

        return self.submit(request()).result(90)

    def waiting(self):
        """The first thing in the person's inbox, once there is one."""
        return until(lambda: self.control("GET", "approvals"))[0]

    def approve(self, item):
        return self.control("POST", f"approvals/{item['approval_id']}/approve")

    def approved(self, tool, /, **arguments):
        """Call a tool that must ask, say yes, and repeat the call."""
        asked = self.refused(tool, **arguments)
        assert asked["code"] == "approval_required", asked
        self.approve(asked)
        return self.ok(tool, **arguments)

    def undo(self, result, **options):
        return self.ok("file_transaction_undo", transaction_id=result["transaction_id"], **options)

    def restart(self):
        self.close()
        self._open()

    def close(self):
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.services.stopping.set)
        self._thread.join(30)
        assert not self._thread.is_alive()
