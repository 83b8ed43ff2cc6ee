"""Which account each profile is logged in to. The terminal writes this, and the daemon follows it."""

import contextlib
import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from deskhand.base.state import State, new_id
from deskhand.packs.messenger.local_copy import LocalCopy
from deskhand.packs.messenger.network import KINDS, Admission, Kind
from deskhand.person.keys import Keys

RECORD = FOLDER = "messenger"


@dataclass(frozen=True)
class Login:
    profile: str
    network: str
    server: str
    account: str
    name: str
    serial: str = field(default_factory=lambda: new_id("login"))
    """Tells this login from an earlier one to the same account."""

    @property
    def kind(self) -> Kind:
        return KINDS[self.network]

    @property
    def key(self) -> str:
        """The name of its secret."""
        return f"messenger:{self.profile}"

    @property
    def owner(self) -> str:
        """What the local copy and the rules are filed under, so that another account never inherits them."""
        return hashlib.sha256(f"{self.network}\n{self.server}\n{self.account}".encode()).hexdigest()[:16]

    @classmethod
    def of(cls, profile: str, network: str, admission: Admission) -> "Login":
        return cls(profile, network, admission.server, admission.account.id, admission.account.name)

    def files(self, state: State) -> Path:
        """What the names of its local copy and its encryption keys begin with."""
        return state.subfolder(FOLDER) / self.owner


class Logins:
    def __init__(self, state: State) -> None:
        self._state, self.keys = state, Keys(state)

    def all(self) -> dict[str, Login]:
        return {profile: Login(**saved) for profile, saved in self._state.read(RECORD).items()}

    def get(self, profile: str) -> Login | None:
        return self.all().get(profile)

    def save(self, profile: str, network: str, admission: Admission) -> Login:
        login = Login.of(profile, network, admission)
        self.remove(profile)  # First, or for a moment the old server could be sent the new secret.
        self.keys.save(login.key, admission.secret)
        with self._state.changing(RECORD) as logins:
            logins[profile] = asdict(login)
        if admission.notes:
            with contextlib.closing(LocalCopy(login.files(self._state).with_suffix(".db"))) as copy:
                copy.note(admission.notes | {key: value for key, value in copy.notes().items() if value is not None})
        return login

    def remove(self, profile: str) -> None:
        if login := self.get(profile):
            with self._state.changing(RECORD) as logins:
                logins.pop(profile, None)
            self.keys.remove(login.key)
