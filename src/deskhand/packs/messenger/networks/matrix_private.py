"""The room in which Deskhand and the person talk alone. Its keys go only to the devices that the person has paired."""

import html
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from deskhand.base.errors import Refused
from deskhand.packs.messenger.networks import matrix_events as wire
from deskhand.packs.messenger.networks.matrix_device import MEGOLM, Device
from deskhand.packs.messenger.networks.matrix_events import Json, at
from deskhand.packs.messenger.networks.matrix_session import Session

TOPIC = "Deskhand's approvals, questions and results. To pair a device, send the code that your terminal shows."
# An event holds 64 KiB, and encrypting adds a third.
CONTENT_BYTES = 45_000
LATE_KEYS = 20


@dataclass(frozen=True)
class Said:
    """A text, and who is proved by its encryption to have written it."""

    text: str
    sender: str
    device_id: str | None
    """None unless it was encrypted by a device that the sender has now, other than this one."""
    device_name: str | None
    key: str | None


def _content(heading: str, quoted: str, *, silent: bool = False) -> Json:
    """An agent's words stay text, in a block of their own."""
    block = f"<pre><code>{html.escape(quoted)}</code></pre>" if quoted else ""
    return {
        "msgtype": "m.notice" if silent else "m.text",
        "body": f"{heading}\n\n{quoted}".strip(),
        "format": "org.matrix.custom.html",
        "formatted_body": f"<p>{html.escape(heading).replace(chr(10), '<br>')}</p>{block}",
        "m.mentions": {},
    }


class PrivateRoom:
    def __init__(self, session: Session, device: Device, room_id: str) -> None:
        self._session, self._device, self.id = session, device, room_id

    @classmethod
    async def create(cls, session: Session, device: Device, person: str) -> "PrivateRoom":
        options = {
            "name": "Deskhand",
            "topic": TOPIC,
            "preset": "private_chat",
            "invite": [person] * (person != device.account),
            "initial_state": [{"type": "m.room.encryption", "state_key": "", "content": {"algorithm": MEGOLM}}],
            "power_level_content_override": {"invite": 100},
        }
        return cls(session, device, at(await session.json("POST", "v3", "createRoom", body=options), str, "room_id"))

    @staticmethod
    def fits(heading: str, quoted: str) -> bool:
        return len(json.dumps(_content(heading, quoted))) <= CONTENT_BYTES

    async def post(
        self, person: str, keys: Mapping[str, str], heading: str, quoted: str = "", *, replaces: str | None = None
    ) -> str:
        """`keys` are those of the person's paired devices, by id."""
        readers = [one for one in await self._device.devices_of([person]) if keys.get(one.id) == one.curve25519]
        if not readers:
            raise Refused("no_paired_device", "No paired device is still logged in. Run `deskhand messenger pair`.")
        content = _content(heading, quoted)
        if replaces:
            relation = {"m.relates_to": {"rel_type": "m.replace", "event_id": replaces}}
            content = _content(f"* {heading}", "", silent=True) | {"m.new_content": content} | relation
        sealed = await self._device.encrypt(self.id, "m.room.message", content, readers)
        path = ("rooms", self.id, "send", wire.ENCRYPTED, secrets.token_hex(12))
        return at(await self._session.json("PUT", "v3", *path, body=sealed), str, "event_id")

    async def erase(self, event_id: str) -> None:
        await self._session.json("PUT", "v3", "rooms", self.id, "redact", event_id, secrets.token_hex(12), body={})

    async def end(self) -> str:
        """The place from which to read what is said from now on."""
        return at(await self._session.json("GET", "v3", "rooms", self.id, "messages", dir="b", limit=1), str, "start")

    async def read(self, place: str, unopened: list[Json]) -> tuple[list[Said], str]:
        """Also gives the next place. `unopened` holds the events whose keys have not come yet, to be tried again."""
        query: Json = {"dir": "f", "limit": 100, "from": place}
        page = await self._session.json("GET", "v3", "rooms", self.id, "messages", **query)
        opened = await self._device.open_all(self.id, [*unopened, *at(page, list, "chunk")])
        texts = [
            (event, key) for event, key in opened if event.get("type") == "m.room.message" and wire.is_message(event)
        ]
        texts = [(event, key) for event, key in texts if key != self._device.key]
        devices = await self._device.devices_of({event["sender"] for event, _ in texts}) if texts else []
        said = []
        for event, key in texts:
            device = next((one for one in devices if (one.user_id, one.curve25519) == (event["sender"], key)), None)
            text = at(wire.content_of(event | {"unsigned": {}}), str, "body")
            said.append(
                Said(text, event["sender"], device and device.id, device and (device.display_name or device.id), key)
            )
        unopened[:] = [event for event, _ in opened if event.get("type") == wire.ENCRYPTED and event["content"]][
            -LATE_KEYS:
        ]
        return said, at(page, str, "end") or place
