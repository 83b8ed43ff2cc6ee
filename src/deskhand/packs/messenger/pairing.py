"""Which Matrix room is the paired chat, and which devices may answer in it. These block."""

from dataclasses import asdict, dataclass, field

from deskhand.base.state import State

RECORD = "paired-chat"


@dataclass(frozen=True)
class Pairing:
    profile: str
    owner: str
    """The login that made the room."""
    room: str
    person: str
    keys: dict[str, str] = field(default_factory=dict)
    """The identity keys of their paired devices, by the devices' ids."""


def current(state: State) -> Pairing | None:
    return Pairing(**saved) if (saved := state.read(RECORD).get("pairing")) else None


def rooms(state: State) -> set[str]:
    """No profile lists these, even once they are no longer paired."""
    return set(state.read(RECORD).get("rooms", ()))


def save(state: State, pairing: Pairing | None) -> None:
    with state.changing(RECORD) as record:
        record["pairing"] = pairing and asdict(pairing)
        record["rooms"] = sorted({*record.get("rooms", ()), *([pairing.room] if pairing else [])})
