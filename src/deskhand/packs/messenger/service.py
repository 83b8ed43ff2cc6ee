"""The messenger as the daemon holds it: each profile's connection, the local copies, the log and the rules."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial

from deskhand.base.errors import Invalid, NotFound, Refused, ToolError
from deskhand.base.tasks import Tasks
from deskhand.base.text import shorten
from deskhand.gate.services import Services
from deskhand.packs.messenger import names, pairing
from deskhand.packs.messenger.access import Need, View
from deskhand.packs.messenger.connection import Connection
from deskhand.packs.messenger.local_copy import LocalCopy
from deskhand.packs.messenger.logins import FOLDER, Login, Logins
from deskhand.packs.messenger.model import Chat, Message, Person
from deskhand.packs.messenger.network import Access, Network, Stream, take
from deskhand.packs.messenger.rules import Rules
from deskhand.packs.messenger.send_log import SendLog
from deskhand.person.transcriber import Whisper

MEMBER_LIMIT = 5000
# A login makes its keys just before it is saved.
NEW_KEYS_SECONDS = 3600


@dataclass
class Visit:
    """One turn on a connection. What is read through it goes into the local copy."""

    network: Network
    copy: LocalCopy
    whole_words: bool = False
    """Set where a change is worked out: a part of a name must then be whole words of it."""
    _chats: list[Chat] | None = None

    async def chats(self) -> list[Chat]:
        """The most recently active first."""
        if self._chats is None:
            self._chats = sorted(await self.network.chats(), key=lambda chat: -(chat.last_at or 0))
            await asyncio.to_thread(self.copy.keep_chats, self._chats)
        return self._chats

    async def chat(self, typed: str) -> Chat:
        chats = await self.chats()
        if (located := await self.network.locate(typed.strip())) is None:
            raise names.unknown(typed, chats, "chat")
        typed = located
        if not names.exactly(typed, chats) and names.is_id(typed):
            await self.network.adopt(typed.strip())
            self._chats = None
        return names.resolve(typed, await self.chats(), "chat", whole_words=self.whole_words)

    async def contacts(self) -> list[Person]:
        newest_last = [chat for chat in reversed(await self.chats()) if chat.peer]
        people = {chat.peer.id: chat.peer.model_copy(update={"chat_id": chat.id}) for chat in newest_last if chat.peer}
        return sorted(people.values(), key=lambda person: person.name.casefold())

    async def person(self, typed: str) -> Person:
        """Anyone by id; by name, someone with whom there is a direct chat."""
        contacts = await self.contacts()
        if not any(contact.id == typed.strip() for contact in contacts) and (
            stranger := await self.network.person(typed.strip())
        ):
            return stranger
        return names.resolve(typed, contacts, "contact", whole_words=self.whole_words)

    async def members(self, chat: Chat, wanted: str | None = None) -> list[Person]:
        """All of them, since a part could hide an admin or a namesake. One that holds the `wanted` id is enough."""
        if wanted or (chat.member_count or 0) < MEMBER_LIMIT:
            members = await take(self.network.members(chat), MEMBER_LIMIT)
            if len(members) < MEMBER_LIMIT or any(member.id == wanted for member in members):
                return members
        raise Invalid(
            "group_too_large",
            f"{chat.label} has {MEMBER_LIMIT:,} members or more, and no more than that are read, so an admin or a "
            "namesake could be missed. It is not moderated, and only those first members are found, by their ids.",
        )

    async def message(self, chat: Chat, message_id: str) -> Message:
        if (message := await self.network.message(chat, message_id.strip())) is None:
            await asyncio.to_thread(self.copy.forget, chat.id, [message_id])
            raise NotFound("message_not_found", f"That chat has no message {shorten(message_id, 80)!r}.")
        await self.keep(chat, [message])
        return message

    async def history(self, chat: Chat, count: int, since: float = 0, before: Message | None = None) -> list[Message]:
        """Newest first."""
        stream: Stream[Message] = self.network.history(chat, before)
        met: list[float] = []

        def too_old(message: Message) -> bool:
            met.append(message.at)
            return message.at < since

        messages = await take(stream, count, too_old)
        # Only a stretch with a message at its far end is known to be whole: a network may hide what is older.
        whole = (max(met[-1], since), before.at if before else 2.0**40) if met else None
        await asyncio.to_thread(self.copy.keep, chat.id, messages, whole=whole)
        return messages

    async def keep(self, chat: Chat, messages: Sequence[Message]) -> None:
        await asyncio.to_thread(self.copy.keep, chat.id, messages)


class Messenger:
    def __init__(self, services: Services) -> None:
        self.services, self.logins = services, Logins(services.state)
        self.send_log, self.rules = SendLog(services.database), Rules(services.database)
        self.whisper, self.tasks = Whisper(), Tasks()
        self.transcribing: dict[tuple[str, str, str], asyncio.Task[str | ToolError]] = {}
        self.promised: dict[str, tuple[float, float]] = {}
        """By call, when a relative time was first worked out and what it came to."""
        self.outbox_changed = asyncio.Event()
        self._lines: dict[Login, Connection] = {}
        self._copies: dict[str, LocalCopy] = {}
        self._opening = threading.Lock()

    def login(self, view: View) -> Login:
        login = self.logins.get(view.name)
        if refusal := Need().refusal(view, login):
            raise refusal
        assert login
        return login

    def is_connected(self, login: Login) -> bool:
        return login in self._lines and self._lines[login].connected

    def copy(self, login: Login) -> LocalCopy:
        """This blocks."""
        with self._opening:
            if login.owner not in self._copies:
                self._copies[login.owner] = LocalCopy(login.files(self.services.state).with_suffix(".db"))
            return self._copies[login.owner]

    @contextlib.asynccontextmanager
    async def visit(self, login: Login, seconds: float, *, whole_words: bool = False) -> AsyncIterator[Visit]:
        if login not in self._lines:
            self._lines[login] = Connection(partial(self._network, login))
        async with self._lines[login].open(seconds) as network:
            yield Visit(network, await asyncio.to_thread(self.copy, login), whole_words)

    async def _network(self, login: Login) -> Network:
        keys = self.logins.keys
        secret = await asyncio.to_thread(keys.get, login.key)
        # After the secret was read: that of a newer login may be for another server.
        if self.logins.get(login.profile) != login:
            raise Refused("login_changed", "The person has logged this profile out, or in to another account.")
        if not secret:
            message = "The login cannot be read. The person can unlock the keychain, or run `deskhand messenger login`."
            raise Refused("not_logged_in", message)

        def know(secret: str) -> None:
            for token in secret.split():
                self.services.secrets.know(token, "the messenger's login")

        async def renew(fresh: str) -> None:
            know(fresh)
            if self.logins.get(login.profile) == login:
                await asyncio.to_thread(keys.save, login.key, fresh)

        network = await asyncio.to_thread(login.kind.load)
        know(secret)
        copy, state = await asyncio.to_thread(self.copy, login), self.services.state
        return network(
            Access(login.server, login.account, secret, renew, copy, login.files(state), partial(pairing.rooms, state))
        )

    async def follow_logins(self) -> None:
        """Close what belongs to a login that has ended, and have clients told that their tools have changed."""
        current = self.logins.all().values()
        for login in [login for login in self._lines if login not in current]:
            await self._lines.pop(login).close()
        await asyncio.to_thread(self._erase_unowned)
        self.services.catalog.changed()
        self.outbox_changed.set()

    def _erase_unowned(self) -> None:
        """The local copy of an account goes once no profile is logged in to it."""
        owners = {login.owner for login in self.logins.all().values()}
        with self._opening:
            for owner in self._copies.keys() - owners:
                self._copies.pop(owner).close()
            for path in self.services.state.folder.glob(f"{FOLDER}/*.db*"):
                if path.stem not in owners:
                    path.unlink(missing_ok=True)
            for path in self.services.state.folder.glob(f"{FOLDER}/*.keys"):
                if path.stem.partition("-")[0] not in owners and path.stat().st_mtime < time.time() - NEW_KEYS_SECONDS:
                    path.unlink()

    def erase_keys(self, login: Login) -> None:
        """Unless another profile is logged in to the same account. This blocks."""
        if all(other.owner != login.owner for other in self.logins.all().values()):
            for path in self.services.state.folder.glob(f"{FOLDER}/{login.owner}-*"):
                path.unlink()

    def tidy(self) -> None:
        """This blocks."""
        self.send_log.tidy()
        self._erase_unowned()
        with self._opening:
            for copy in self._copies.values():
                copy.trim()

    async def close(self) -> None:
        await self.tasks.cancel()
        for line in self._lines.values():
            await line.close()
        for copy in self._copies.values():
            copy.close()
