import asyncio
import contextlib

import pytest

from deskhand import daemon
from deskhand.packs.agents import service
from deskhand.packs.agents.running import run
from deskhand.packs.agents.scheduling import scheduler
from deskhand.server.mcp.relays import Relays
from deskhand.server.mcp.server import McpServer
from support.agents import Boss, install_scripted_agent, repository
from support.desk import Desk


class Office(Desk):
    """A desk with the socket through which delegated agents reach it."""

    def _open(self):
        super()._open()
        self.submit(self._listen()).result(30)

    async def _listen(self):
        self._relays = Relays(self.services, McpServer(self.gate))
        self._server = await asyncio.start_unix_server(
            self._relays.accept, sock=daemon._relay_socket(self.services.state)
        )

    async def _hang_up(self):
        self.service.halt()
        self._server.close()
        await self._relays.close()

    def close(self):
        self.submit(self._hang_up()).result(30)
        super().close()

    @property
    def service(self):
        return self.services.get(service.AgentService)

    def agents(self, **settings):
        return self.configure(agents=self._settings["agents"] | settings)


@pytest.fixture
def desk(home, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/true")  # No login shell to wait for.
    monkeypatch.setattr(service, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(service, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(run, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(scheduler, "COOL_DOWN_SECONDS", 0.05)
    with contextlib.closing(Office(home)) as desk:
        yield desk.configure(agents=install_scripted_agent(home), shell={"enabled": True})


@pytest.fixture
def boss(desk):
    def approve(tool, /, **arguments):
        trusted = desk.services.settings.current().profile == "trusted"
        return (desk.ok if trusted else desk.approved)(tool, **arguments)

    return Boss(desk, approve)


@pytest.fixture
def repo(desk):
    return repository(
        desk.work, {"notes.md": "Leave on Friday.\n", "src/app.py": "print(1)\n", ".gitignore": "build/\n"}
    )
