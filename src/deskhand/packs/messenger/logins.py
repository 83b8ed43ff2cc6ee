"""Which account each profile is logged in to. The terminal writes this, and the daemon follows it."""

import hashlib
from dataclasses import asdict, dataclass, field

from deskhand.base.state import State, new_id
from deskhand.packs.messenger.network import KINDS, Admission, Kind
from deskhand.person.keys import Keys

RECORD = "messenger"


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


class Logins:
    def __init__(self, state: State) -> None:
        self._state, self.keys = state, Keys(state)

    def all(self) -> dict[str, Login]:
        return {profile: Login(**saved) for profile, saved in self._state.read(RECORD).items()}

    def get(self, profile: str) -> Login | None:
        return self.all().get(profile)

    def save(self, profile: str, network: str, admission: Admission) -> Login:
        login = Login(profile, network, admission.server, admission.account.id, admission.account.name)
        self.remove(profile)  # First, or for a moment the old server could be sent the new secret.
        self.keys.save(login.key, admission.secret)
        with self._state.changing(RECORD) as logins:
            logins[profile] = asdict(login)
        return login

    def remove(self, profile: str) -> None:
        if login := self.get(profile):
            with self._state.changing(RECORD) as logins:
                logins.pop(profile, None)
            self.keys.remove(login.key)
