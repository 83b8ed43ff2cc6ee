"""Deskhand's own Matrix device: its keys, and end-to-end encryption with them.

matrix-nio's Olm machine does the cryptography and keeps the keys. It is driven from here and not by the library's
client, which would write its database on the event loop and drop events that it cannot parse.
"""

import asyncio
import contextlib
import json
import os
import secrets
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

import nio
from nio.crypto import InboundGroupSession, Olm, OlmDevice
from nio.store import SqliteStore

from deskhand.base.errors import Invalid
from deskhand.packs.messenger.networks.matrix_events import ENCRYPTED, Json, at
from deskhand.packs.messenger.networks.matrix_session import Session

T = TypeVar("T")

MEGOLM = "m.megolm.v1.aes-sha2"
# The library binds its tables to one database at a time, for the whole process.
_THREAD = ThreadPoolExecutor(1, "matrix-keys")


async def _in_turn(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.shield(asyncio.get_running_loop().run_in_executor(_THREAD, work, *arguments))


def _store(account: str, path: Path) -> SqliteStore:
    return SqliteStore(account, bytes.fromhex(path.stem.rpartition("-")[2]).decode(), str(path.parent), "", path.name)


def _load(account: str, device_id: str, prefix: Path, *, may_create: bool) -> Olm | None:
    """A new device takes over the room keys of the account's earlier ones, so logging in again loses no history."""
    path, earlier = Path(f"{prefix}-{device_id.encode().hex()}.keys"), []
    if not path.exists():
        if not may_create:
            return None
        earlier = list(prefix.parent.glob(f"{prefix.name}-*.keys"))
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    olm = Olm(account, device_id, _store(account, path))
    for other in earlier:
        with contextlib.closing((store := _store(account, other)).database):
            sessions = list(store.load_inbound_group_sessions())
        _keep(olm, sessions)
    return olm


def _keep(olm: Olm, sessions: Iterable[InboundGroupSession]) -> int:
    """Gives how many open more than those that were known."""
    count = 0
    with olm.store.database.atomic():
        for session in sessions:
            known = olm.inbound_group_store.get(session.room_id, session.sender_key, session.id)
            if known is None or session.first_known_index < known.first_known_index:
                olm.inbound_group_store.add(session)
                olm.store.save_inbound_group_session(session)
                count += 1
    return count


class Device:
    def __init__(self, session: Session, olm: Olm) -> None:
        self._session, self._olm = session, olm
        self.account: str = olm.user_id
        self.id: str = olm.device_id
        self.fingerprint: str = olm.account.identity_keys["ed25519"]
        self.key: str = olm.account.identity_keys["curve25519"]
        self._owners: dict[str, list[OlmDevice]] = {}
        self.verification_events: deque[Json] = deque(maxlen=100)
        self._since: str | None = None
        self._taken: set[str] = set()
        self._shared_with: dict[str, set[str]] = {}
        # Synapse answers a first sync from its cache if it has lately had one with the same filter.
        nothing = {"types": [], "not_types": [secrets.token_hex(8)]}
        self._filter = json.dumps({"room": {"rooms": []}, "presence": nothing, "account_data": nothing})

    @classmethod
    async def open(cls, session: Session, account: str, device_id: str, prefix: Path) -> Self | None:
        """None if the device's keys are another program's, which new ones would lock out."""
        if not device_id:
            return None
        known = await session.json("POST", "v3", "keys", "query", body={"device_keys": {account: [device_id]}})
        published = at(known, str, "device_keys", account, device_id, "keys", f"ed25519:{device_id}")
        if (olm := await _in_turn(lambda: _load(account, device_id, prefix, may_create=not published))) is None:
            return None
        device = cls(session, olm)
        try:
            if published in ("", device.fingerprint):
                olm.account.shared = bool(published)
                await device.catch_up()
                return device
        except BaseException:
            await device.close()
            raise
        await device.close()
        return None

    async def close(self) -> None:
        await _in_turn(self._olm.store.database.close)

    async def catch_up(self, wait_ms: int = 0) -> None:
        """Take in the keys that have been sent to this device. Asking for more tells the server that they are kept."""
        while True:
            query: Json = {"filter": self._filter, "since": self._since, "timeout": wait_ms, "set_presence": "offline"}
            synced = await self._session.json("GET", "v3", "sync", **query)
            had_any = await self.take(synced)
            self._since, wait_ms = at(synced, str, "next_batch"), 0
            if not had_any:
                break
        await self._publish_keys(at(synced, int, "device_one_time_keys_count", "signed_curve25519"))
        await self._mend_channels()

    async def take(self, synced: Json) -> bool:
        """Every sync carries messages for the device, and the next one discards them. Says whether this had any."""
        events = at(synced, list, "to_device", "events")
        fresh = [event for event in events if json.dumps(event, sort_keys=True) not in self._taken]
        self._taken.update(json.dumps(event, sort_keys=True) for event in fresh)
        self.verification_events += (one for one in fresh if at(one, str, "type").startswith("m.key.verification."))

        def decrypt() -> None:
            for event in (one for one in fresh if one.get("type") == ENCRYPTED):
                with contextlib.suppress(Exception):  # Anyone can send anything, and it must not block what follows.
                    self._olm.handle_to_device_event(nio.ToDeviceEvent.parse_event(event))

        if fresh:
            await _in_turn(decrypt)
        return bool(events)

    async def _publish_keys(self, left: int) -> None:
        """Each device that first writes to this one uses up one of its one-time keys."""
        olm = self._olm
        if olm.account.shared and left > olm.account.max_one_time_keys * 3 // 4:
            return

        def make() -> Json:
            olm.uploaded_key_count = left
            keys: Json = olm.share_keys()
            olm.mark_keys_as_published()  # First, since the server may take them and its answer be lost.
            olm.save_account()
            return keys

        await self._session.json("POST", "v3", "keys", "upload", body=await _in_turn(make))
        await _in_turn(olm.handle_response, nio.KeysUploadResponse(0, olm.account.max_one_time_keys))

    async def _mend_channels(self) -> None:
        """A device whose messages no longer decrypt is sent an empty one over a new channel, which it then uses."""
        if self._olm.wedged_devices:
            await self._claim(list(self._olm.wedged_devices))
            self._olm.wedged_devices.clear()
        while self._olm.outgoing_to_device_messages:
            message = self._olm.outgoing_to_device_messages.pop()
            await self.send(message.type, message.as_dict()["messages"])

    async def send(self, event_type: str, messages: Json) -> None:
        """To devices, by user and then by id."""
        await self._session.json(
            "PUT", "v3", "sendToDevice", event_type, secrets.token_hex(12), body={"messages": messages}
        )

    async def devices_of(self, users: Collection[str]) -> list[OlmDevice]:
        """As the server has them now, each with a signature that holds. This one is left out."""
        found = await self._session.json(
            "POST", "v3", "keys", "query", body={"device_keys": {one: [] for one in users}}
        )

        def learn() -> list[OlmDevice]:
            for user, devices in at(found, dict, "device_keys").items():
                whole = {name: one for name, one in at(devices, dict).items() if at(one, str, "device_id") == name}
                with contextlib.suppress(KeyError, TypeError, ValueError):
                    self._olm.handle_response(nio.KeysQueryResponse({user: whole}, {}))
            return [device for user in users for device in self._olm.device_store.active_user_devices(user)]

        self._olm.tracked_users.update(users)
        return await _in_turn(learn)

    async def _claim(self, devices: Sequence[OlmDevice]) -> None:
        wanted: dict[str, Json] = {}
        for device in devices:
            wanted.setdefault(device.user_id, {})[device.id] = "signed_curve25519"
        claimed = await self._session.json("POST", "v3", "keys", "claim", body={"one_time_keys": wanted})

        def connect() -> None:
            for user, keys in at(claimed, dict, "one_time_keys").items():
                for name, key in at(keys, dict).items():
                    with contextlib.suppress(Exception):  # One device's bad key must not silence a room.
                        self._olm.handle_response(nio.KeysClaimResponse({user: {name: key}}, {}))

        await _in_turn(connect)

    async def encrypt(self, room_id: str, event_type: str, content: Json, readers: Sequence[OlmDevice]) -> Json:
        """The room's key is replaced whenever its readers change, so one who has left reads nothing more."""
        olm = self._olm
        if missing := [one for one in readers if not olm.session_store.get(one.curve25519)]:
            await self._claim(missing)
        reached = [one for one in readers if olm.session_store.get(one.curve25519)]
        keys = {one.curve25519 for one in reached}
        if self._shared_with.get(room_id) != keys or olm.outbound_group_sessions[room_id].expired:
            self._shared_with.pop(room_id, None)
            for start in range(0, len(sealed := await _in_turn(self._new_room_key, room_id, reached)), 100):
                messages: dict[str, Json] = {}
                for device, message in sealed[start : start + 100]:
                    messages.setdefault(device.user_id, {})[device.id] = message
                await self.send(ENCRYPTED, messages)
            olm.outbound_group_sessions[room_id].shared, self._shared_with[room_id] = True, keys
        # Servers group edits, threads and votes by their relation, so that stays outside.
        inner = {key: value for key, value in content.items() if key != "m.relates_to"}
        outer: Json = await _in_turn(olm.group_encrypt, room_id, {"type": event_type, "content": inner})
        return outer | {key: content[key] for key in content.keys() - inner.keys()}

    def _new_room_key(self, room_id: str, readers: Sequence[OlmDevice]) -> list[tuple[OlmDevice, Json]]:
        olm = self._olm
        with olm.store.database.atomic():
            olm.create_outbound_group_session(room_id)
            group = olm.outbound_group_sessions[room_id]
            key = {"algorithm": MEGOLM, "room_id": room_id, "session_id": group.id, "session_key": group.session_key}
            return [
                (one, olm._olm_encrypt(olm.session_store.get(one.curve25519), one, "m.room_key", key))
                for one in readers
            ]

    def _room_key(self, room_id: str, event: Json) -> InboundGroupSession | None:
        by_sender, wanted = self._olm.inbound_group_store[room_id], at(event, str, "content", "session_id")
        named = by_sender.get(at(event, str, "content", "sender_key"), {})
        return next((keys[wanted] for keys in (named, *by_sender.values()) if wanted in keys), None)

    def _opened(self, room_id: str, event: Json) -> tuple[Json, str] | None:
        """With the key of the device that encrypted it."""
        if (key := self._room_key(room_id, event)) is None:
            return None
        try:
            payload = json.loads(key.decrypt(at(event, str, "content", "ciphertext"))[0])
        except Exception:  # Its faults share no base class.
            return None
        owners = {one.user_id for one in self._owners.get(key.sender_key, ())}
        if at(payload, str, "room_id") != room_id or (owners and event.get("sender") not in owners):
            return None  # It was copied from another room, or from another sender.
        relation = {"m.relates_to": relates} if (relates := at(event, dict, "content", "m.relates_to")) else {}
        opened = {"type": at(payload, str, "type"), "content": at(payload, dict, "content") | relation}
        return event | opened, key.sender_key

    async def open_all(self, room_id: str, events: Sequence[Json]) -> list[tuple[Json, str | None]]:
        """What cannot be decrypted is given back as it came, with no key."""
        sealed = [one for event in events for one in (event, _bundled_edit(event)) if _is_sealed(one)]
        if not sealed:
            return [(event, None) for event in events]
        if any(self._room_key(room_id, event) is None for event in sealed):
            await self.catch_up()
        if strangers := {at(event, str, "sender") for event in sealed} - self._olm.tracked_users:
            await self.devices_of(strangers)

        def one(event: Json) -> tuple[Json, str | None]:
            if not (opened := _is_sealed(event) and self._opened(room_id, event)):
                return event, None
            # Anyone at the server could add an edit in the clear, so only an encrypted one counts.
            edit = self._opened(room_id, bundled) if _is_sealed(bundled := _bundled_edit(event)) else None
            relations = {"m.relations": {"m.replace": edit[0]} if edit else {}}
            return opened[0] | {"unsigned": at(event, dict, "unsigned") | relations}, opened[1]

        def each() -> list[tuple[Json, str | None]]:
            self._owners = {}
            for device in self._olm.device_store:
                self._owners.setdefault(device.curve25519, []).append(device)
            return list(map(one, events))

        return await _in_turn(each)

    async def import_keys(self, exported: str, passphrase: str) -> tuple[int, int]:
        """From the file that a Matrix app exports. Gives how many keys it held, and how many were new."""

        def work() -> tuple[int, int]:
            lines = [line.strip() for line in exported.strip("\ufeff \r\n").splitlines()]
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as file:
                file.write("\n".join(lines))
                file.flush()
                try:
                    sessions = Olm.import_keys_static(file.name, passphrase)
                except nio.EncryptionError:
                    is_export = lines[:1] == ["-----BEGIN MEGOLM SESSION DATA-----"]
                    why = (
                        "The passphrase is wrong, or the file is damaged."
                        if is_export
                        else "That is no export of room keys."
                    )
                    raise Invalid("import_failed", why) from None
            return len(sessions), _keep(self._olm, sessions)

        return await _in_turn(work)


def _is_sealed(event: Json) -> bool:
    return event.get("type") == ENCRYPTED and at(event, str, "content", "algorithm") == MEGOLM


def _bundled_edit(event: Json) -> Json:
    return at(event, dict, "unsigned", "m.relations", "m.replace")
