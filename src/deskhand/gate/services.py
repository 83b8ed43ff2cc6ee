"""Everything that lives as long as the daemon, for tools and for the person's own commands alike."""

import asyncio
import contextlib
import functools
import os
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TypeVar, cast

from deskhand import host
from deskhand.base.database import Database
from deskhand.base.events import Events
from deskhand.base.settings import Settings
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State
from deskhand.base.tasks import Tasks
from deskhand.base.text import printable, shorten
from deskhand.base.times import DAY
from deskhand.gate.activity import Activity
from deskhand.gate.catalog import Catalog
from deskhand.gate.env_files import EnvSecrets
from deskhand.gate.idempotency import Idempotency
from deskhand.gate.leases import Leases
from deskhand.gate.saved_secrets import SavedSecrets
from deskhand.gate.sessions import Session, Sessions
from deskhand.gate.setting_changes import SettingChanges
from deskhand.gate.taints import Taints
from deskhand.gate.tokens import Tokens
from deskhand.host import programs
from deskhand.journal.diffs import Reader
from deskhand.journal.journal import Journal
from deskhand.journal.projects import project_of
from deskhand.journal.records import DESKHAND
from deskhand.outbound.guard import Guard
from deskhand.outbound.secrets import Secrets
from deskhand.person.inbox import Inbox, Item, Kind
from deskhand.person.keys import Keys
from deskhand.processes.environment import inherited
from deskhand.processes.tree import ForkServer
from deskhand.sandbox import runner
from deskhand.sandbox.guards.quarantine import Quarantine
from deskhand.workspace.index import FileIndex
from deskhand.workspace.policy import PathPolicy

T = TypeVar("T")
PAUSED = "paused"


class Services:
    def __init__(self, state: State, environment: Mapping[str, str] = os.environ) -> None:
        self.state, self.events, self.catalog = state, Events(), Catalog()
        self.settings = SettingsFile(state, environment)
        self.database = Database(state.database)
        limits = self.settings.last_good
        self.secrets = Secrets(environment)
        self.secrets.know(state.control_token, "Deskhand's control token")
        state.keyed_hash()  # Its key is made now. Every call needs it, and by then the disk may be full.
        self.env_secrets = EnvSecrets(self.secrets, state.keyed_hash)
        self.keys, self.saved_secrets = Keys(state), SavedSecrets(state)
        self.secrets.without_saved = self.saved_secrets.masked
        self.index = FileIndex(lambda root: host.new_file_events(root, str(state.subfolder("recordings").resolve())))
        self.journal = Journal(
            state, self.database, host.new_disk(), self.index, lambda: limits().undo, self.events, self.find_program
        )
        self.activity = Activity(self.database, state, self.events, self.secrets.mask, lambda: limits().activity)
        self.setting_changes = SettingChanges(self.settings, state, self.activity)
        self.tokens = Tokens(self.database, environment.get("MCP_API_KEY"), self.activity.security)
        self.idempotency = Idempotency(self.database, state, self.secrets.mask)
        self.taints = Taints(self.database)
        self.sessions = Sessions(state, self.events, lambda: limits().session_minutes * 60)
        self.leases = Leases()
        self.inbox = Inbox(self.events, host.new_dialogs(self.find_program), lambda: limits().dialogs, self._answered)
        self.inbox.describe_session = self._describe_session
        self.fork_server = ForkServer(inherited(), runner.PROGRAM)
        quarantine = Quarantine(self.journal, self.inbox, self.activity.security, self.path_policy)
        self.runner = runner.Runner(
            self.journal,
            self.fork_server,
            self.index,
            self.inbox,
            quarantine,
            self.env_secrets.learn,
            self.find_program,
            lambda: limits().undo,
        )
        self.read_document: Reader = lambda *_: None
        """For diffs. The pack that reads documents puts its own here."""
        self.own_ports: set[int] = set()
        self.paused = state.flag(PAUSED)
        self.stopping = asyncio.Event()
        self._of_packs: dict[type, object] = {}
        self._path_policy: tuple[object, PathPolicy] | None = None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Recover from any crash. Afterwards, take all down in the opposite order."""
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self.database.close)
            stack.push_async_callback(asyncio.get_running_loop().shutdown_default_executor)
            stack.callback(self.activity.flush)
            stack.callback(self.fork_server.close)
            stack.push_async_callback(self.runner.close)
            stack.push_async_callback(self.inbox.close)
            stack.push_async_callback(self.sessions.close)
            self.journal.recover()
            loop = asyncio.get_running_loop()
            self.journal.retention.on_over_budget = functools.partial(loop.call_soon_threadsafe, self._ask_to_forget)
            self.runner.recover(self.path_policy(self.settings.last_good()))
            self.setting_changes.note()
            stack.push_async_callback((chores := Tasks()).cancel)
            chores.start(self.runner.keep_releasing())
            yield

    def provide(self, service: object) -> None:
        self._of_packs[type(service)] = service

    def get(self, kind: type[T]) -> T:
        return cast("T", self._of_packs[kind])

    def path_policy(self, settings: Settings | None = None) -> PathPolicy:
        """Working the rules out takes a millisecond, so they stand for a second unless something they rest on moves."""
        settings = settings or self.settings.or_defaults()
        folders = [os.path.expanduser(folder) for folder in ("~", *settings.workspaces)]
        key = (settings, int(time.monotonic()), list(map(_identity, folders)))
        if (cached := self._path_policy) is None or cached[0] != key:
            self._path_policy = cached = key, PathPolicy(settings, self.state.folder)
        return cached[1]

    def guard(self, settings: Settings, also_private: Sequence[str] = (), *, any_public_host: bool = False) -> Guard:
        private = [*settings.web.allow_private, *also_private]
        return Guard(["*"] if any_public_host else settings.web.allow, private, self.own_ports)

    def find_program(self, name: str) -> str | None:
        return programs.find(name, self.path_policy().workspaces)

    async def pause(self, paused: bool) -> None:
        """Refuse every call, cancel those that are running and freeze all jobs, or end that. It outlasts a restart."""
        self.paused = paused
        await asyncio.to_thread(self.state.set_flag, PAUSED, paused)
        for session in self.sessions.live() if paused else ():
            for call in session.running:
                call.cancel()
        self.fork_server.freeze(paused)
        self.activity.security("paused" if paused else "resumed", "person", "", "")
        self.events.publish("status")

    def tidy(self) -> None:
        """Apply every retention limit. This blocks."""
        for reaper in (self.index, self.runner, self.journal, self.activity, self.idempotency, self.taints):
            reaper.tidy()

    def _ask_to_forget(self) -> None:
        async def forget() -> None:
            await asyncio.to_thread(functools.partial(self.journal.retention.make_room, 0, agreed=True))

        summary = "Forget the largest of the last day's changes, so that they can no longer be undone"
        reason = "The history is over its budget. You can raise undo.keep_mb instead."
        item = Item(
            "history full", Kind.REQUEST, summary, DESKHAND, "", "undo", reason, ("Forget", "Keep"), DAY, forget
        )
        self.inbox.post(item)

    def project_of(self, session: Session) -> str | None:
        """The name of the repository that a session last worked in, or else of the folder at its workspace's top."""
        if not ((path := session.last_path) and (workspace := self.path_policy().workspace_of(path))):
            return None
        if not os.path.lexists(f"{(project := project_of(path, [workspace]))}/.git"):
            top = os.path.join(workspace, os.path.relpath(path, workspace).partition("/")[0])
            project = os.path.normpath(top) if os.path.isdir(top) else workspace
        return printable(os.path.basename(project))

    def _describe_session(self, session_id: str) -> str:
        if (session := self.sessions.get(session_id)) is None:
            return ""
        begun = time.strftime("%H:%M", time.localtime(session.began_at))
        earlier = f", last: {session.last_tool} {self.activity.redacted(session.last_subject)}" * bool(
            session.last_tool
        )
        where = f" in {project}" if (project := self.project_of(session)) else ""
        return shorten(
            f"{session.caller.label or 'Chat'} {session.id}{where}, begun at {begun}{' '.join(earlier.split())}", 160
        )

    def _answered(self, item: Item) -> None:
        if item.answer and item.answer.for_session and (session := self.sessions.get(item.session)):
            session.grants |= item.lasting
        if item.answer and item.kind in (Kind.APPROVAL, Kind.REQUEST):
            kind = "approved" if item.answer.yes else "denied"
            kind += "_for_session" * item.answer.for_session
            about = item.tool if self.catalog.is_private(item.tool) else item.summary
            self.activity.security(kind, item.client, item.session, f"In the {item.answer.channel}: {about}")


def _identity(folder: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    # A new entry in the home folder may be a secret's. What changes inside a workspace does not touch the rules.
    return (status.st_dev, status.st_ino, status.st_mtime_ns if folder == os.path.expanduser("~") else 0)
