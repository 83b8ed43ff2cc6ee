"""Who may start now. A pure state machine: it is told the time, and touches nothing.

Tickets are taken in order of arrival. One that cannot start lets younger ones pass, but keeps its place in line for
its claims, so it can be delayed only by what was there before it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

LEASE_SECONDS = 60
COOL_DOWN_SECONDS, LONGEST_COOL_DOWN_SECONDS = 15, 300
# After a cool-down, a provider's agents run one at a time for this long.
RECOVERY_SECONDS = 60


class Reason(StrEnum):
    RETRY_DELAY = "retry_delay"
    COOL_DOWN = "provider_cool_down"
    RESOURCE = "resource_claimed"
    TEAM = "team_limit"
    PROVIDER = "provider_limit"
    GLOBAL = "global_limit"


@dataclass(frozen=True)
class Claim:
    resource: str
    """`kind:id`. A path's claim covers all that lies under it."""
    write: bool

    @property
    def above(self) -> list[str]:
        if not self.resource.startswith("path:"):
            return []
        parts = self.resource.rstrip("/").split("/")
        return ["/".join(parts[:count]) if count > 1 else "path:/" for count in range(1, len(parts))]

    # Two claims conflict exactly if a mark that one leaves is one that the other fears. So one intersection of sets
    # checks a ticket against any number of others.

    @property
    def marks(self) -> list[str]:
        places = [f"at {self.resource}", *(f"under {folder}" for folder in self.above)]
        return [f"{use} {place}" for use in ("used", "written")[: 1 + self.write] for place in places]

    @property
    def fears(self) -> list[str]:
        places = [f"under {self.resource}", *(f"at {name}" for name in (self.resource, *self.above))]
        return [f"{'used' if self.write else 'written'} {place}" for place in places]


@dataclass(eq=False)
class Ticket:
    id: str
    provider: str
    claims: tuple[Claim, ...] = ()
    team: str | None = None
    team_limit: int = 1
    ancestors: tuple[str, ...] = ()
    """The agents that it works for. It works within their claims, or it would wait for those that wait for it."""
    not_before: float = 0
    reason: Reason | None = field(default=None, init=False)
    """Why it was last passed over."""

    def __post_init__(self) -> None:
        self.marks = frozenset(mark for claim in self.claims for mark in claim.marks)
        self.fears = frozenset(mark for claim in self.claims for mark in claim.fears)


@dataclass(frozen=True)
class Capacity:
    total: int
    each_provider: int
    providers: Mapping[str, int] = field(default_factory=dict)

    def of(self, provider: str) -> int:
        return self.providers.get(provider, self.each_provider)


@dataclass(frozen=True)
class CoolDown:
    until: float
    strikes: int


class Scheduler:
    def __init__(self) -> None:
        self.queue: dict[str, Ticket] = {}
        self.active: dict[str, Ticket] = {}
        self.cool_downs: dict[str, CoolDown] = {}
        self.lease_seconds: float = LEASE_SECONDS
        self._leases: dict[str, float] = {}

    def enqueue(self, ticket: Ticket) -> None:
        self.queue[ticket.id] = ticket

    def release(self, ticket_id: str) -> None:
        """Take a ticket out, whether it waits or runs."""
        for held in (self.queue, self.active, self._leases):
            held.pop(ticket_id, None)

    def renew(self, ticket_id: str, now: float) -> None:
        if ticket_id in self._leases:
            self._leases[ticket_id] = now + self.lease_seconds

    def expire(self, now: float) -> list[str]:
        """Free the places of those that have not been heard from, and say which they were."""
        for ticket_id in (lapsed := [ticket_id for ticket_id, until in self._leases.items() if until <= now]):
            self.release(ticket_id)
        return lapsed

    def rate_limited(self, provider: str, now: float) -> None:
        """Start nothing of this provider's for a while, and for twice as long if it happens again soon after."""
        last = self.cool_downs.get(provider)
        if last and now < last.until:
            return  # Several agents have met the same limit.
        strikes = last.strikes + 1 if last and now < last.until + LONGEST_COOL_DOWN_SECONDS else 0
        seconds = min(COOL_DOWN_SECONDS * 2 ** min(strikes, 16), LONGEST_COOL_DOWN_SECONDS)
        self.cool_downs[provider] = CoolDown(now + seconds, strikes)

    def limit_of(self, provider: str, capacity: Capacity, now: float) -> int:
        cool_down = self.cool_downs.get(provider)
        if cool_down and now < cool_down.until + RECOVERY_SECONDS:
            return int(now >= cool_down.until)
        return capacity.of(provider)

    def admit(self, capacity: Capacity, now: float) -> list[Ticket]:
        """Give a lease to each ticket that can start, and a reason to each of the rest."""
        providers = Counter(ticket.provider for ticket in self.active.values())
        teams = Counter(ticket.team for ticket in self.active.values())
        limits: dict[str, int] = {}
        spoken_for, admitted = {mark for ticket in self.active.values() for mark in ticket.marks}, []
        for ticket in list(self.queue.values()):
            if (limit := limits.get(ticket.provider)) is None:
                limit = limits[ticket.provider] = self.limit_of(ticket.provider, capacity, now)
            if now < ticket.not_before:
                ticket.reason = Reason.RETRY_DELAY
            elif not limit:
                ticket.reason = Reason.COOL_DOWN
            elif self._contends(ticket, spoken_for):
                ticket.reason = Reason.RESOURCE
            elif ticket.team and teams[ticket.team] >= ticket.team_limit:
                ticket.reason = Reason.TEAM
            elif providers[ticket.provider] >= limit:
                ticket.reason = Reason.PROVIDER
            elif len(self.active) >= capacity.total:
                ticket.reason = Reason.GLOBAL
            else:
                ticket.reason = None
                self.active[ticket.id] = self.queue.pop(ticket.id)
                self._leases[ticket.id] = now + self.lease_seconds
                providers[ticket.provider] += 1
                teams[ticket.team] += 1
                admitted.append(ticket)
            spoken_for |= ticket.marks
        return admitted

    def _contends(self, ticket: Ticket, spoken_for: set[str]) -> bool:
        if ticket.fears.isdisjoint(spoken_for):
            return False
        if not any(ancestor in self.active for ancestor in ticket.ancestors):
            return True
        # Those in line may be waiting for its ancestor, which is waiting for it. So it passes them.
        others = (other for other in self.active.values() if other.id not in ticket.ancestors)
        return any(ticket.fears & other.marks for other in others)
