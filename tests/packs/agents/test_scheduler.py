import itertools
import random
from collections import Counter

import pytest

from deskhand.packs.agents.scheduling.scheduler import LEASE_SECONDS, Capacity, Claim, Scheduler, Ticket

RESOURCES = ("path:/", "path:/a", "path:/a/b", "path:/a/b/c", "path:/a/d", "path:/ab", "clipboard:", "browser_tab:1")
ROOMY = Capacity(8, 8)


def clash(one, other):
    """The rule in its plainest form, to check the scheduler's sets against."""

    def holds(outer, inner):
        return outer == inner or (outer.startswith("path:") and inner.startswith(outer.rstrip("/") + "/"))

    return any(
        (a.write or b.write) and (holds(a.resource, b.resource) or holds(b.resource, a.resource))
        for a, b in itertools.product(one.claims, other.claims)
    )


def arrivals(chance):
    for number in itertools.count():
        claims = tuple(Claim(name, chance.random() < 0.4) for name in chance.sample(RESOURCES, chance.randrange(3)))
        team = f"team{number // 10}" if chance.random() < 0.5 else None
        yield Ticket(str(number), chance.choice("abc"), claims, team, team_limit=1 + number // 10 % 3)


def started(scheduler, now=0, capacity=ROOMY):
    return [ticket.id for ticket in scheduler.admit(capacity, now)]


def line(*tickets):
    scheduler = Scheduler()
    for ticket in tickets:
        scheduler.enqueue(ticket)
    return scheduler


@pytest.mark.parametrize("seed", range(20))
def test_no_limit_is_passed_no_claims_conflict_and_nobody_waits_for_nothing(seed):
    chance, scheduler = random.Random(seed), Scheduler()
    capacity = Capacity(chance.randint(1, 6), chance.randint(1, 4), {"a": chance.randint(1, 2)})
    tickets, now = arrivals(chance), 0
    for _ in range(150):
        now += chance.randrange(8)
        for ticket in itertools.islice(tickets, chance.randrange(3)):
            ticket.not_before = now + chance.choice([0, 0, 0, 20])
            scheduler.enqueue(ticket)
        for name in [*scheduler.active, *scheduler.queue]:
            if chance.random() < (0.3 if name in scheduler.active else 0.05):
                scheduler.release(name)
            elif chance.random() < 0.2:
                scheduler.renew(name, now)
        if chance.random() < 0.02:
            scheduler.rate_limited(chance.choice("abc"), now)
        scheduler.expire(now)
        before = list(scheduler.queue.values())
        admitted = scheduler.admit(capacity, now)
        active = list(scheduler.active.values())
        providers, teams = Counter(one.provider for one in active), Counter(one.team for one in active)
        assert len(active) <= capacity.total
        assert all(count <= capacity.providers.get(name, capacity.each_provider) for name, count in providers.items())
        assert all(teams[one.team] <= one.team_limit for one in active if one.team)
        assert not any(itertools.starmap(clash, itertools.combinations(active, 2)))
        for place, ticket in enumerate(before):
            passes_an_elder = any(clash(ticket, elder) for elder in before[:place])
            cool_down = scheduler.cool_downs.get(ticket.provider)
            too_early = now < max(ticket.not_before, cool_down.until if cool_down else 0)
            if ticket in admitted:
                assert not (passes_an_elder or too_early)
            else:
                assert (
                    passes_an_elder
                    or too_early
                    or any(clash(ticket, other) for other in active)
                    or len(active) == capacity.total
                    or providers[ticket.provider] >= scheduler.limit_of(ticket.provider, capacity, now)
                    or (ticket.team and teams[ticket.team] == ticket.team_limit)
                )


@pytest.mark.parametrize("seed", range(20))
def test_nobody_starves_however_many_arrive_later(seed):
    """Each runs for at most 3 ticks, so even one by one the nth to arrive starts within 3n."""
    chance, scheduler = random.Random(seed), Scheduler()
    capacity, tickets, ends = Capacity(chance.randint(1, 5), chance.randint(1, 3)), arrivals(chance), {}
    for now in range(200):
        for ticket in itertools.islice(tickets, 4):
            scheduler.enqueue(ticket)
        for name in [name for name in scheduler.active if ends[name] <= now]:
            scheduler.release(name)
        ends |= {name: now + chance.randint(1, 3) for name in started(scheduler, now, capacity)}
        assert now <= 3 * (int(next(iter(scheduler.queue), now)) + 1)


def test_a_writer_is_not_starved_by_readers_and_holds_nobody_else_up():
    read, write = (Claim("path:/a", False),), (Claim("path:/a/file", True),)
    scheduler = line(Ticket("r1", "x", read), Ticket("w", "x", write), Ticket("r2", "x", read), Ticket("free", "x"))
    assert started(scheduler) == ["r1", "free"]
    scheduler.release("r1")
    assert started(scheduler) == ["w"] and scheduler.queue["r2"].reason == "resource_claimed"


def test_a_child_works_within_its_parents_claim_and_passes_those_who_wait_for_that():
    write = (Claim("path:/a", True),)
    scheduler = line(Ticket("parent", "x", write), Ticket("other", "x", write))
    assert started(scheduler) == ["parent"]
    for name in ("one", "two"):
        scheduler.enqueue(Ticket(name, "x", write, ancestors=("parent",)))
    assert started(scheduler) == ["one"]


def test_a_lease_that_is_not_renewed_frees_its_place():
    scheduler, two = line(*(Ticket(name, "x") for name in "abc")), Capacity(2, 2)
    assert started(scheduler, 0, two) == ["a", "b"]
    scheduler.renew("a", 30)
    assert scheduler.expire(LEASE_SECONDS) == ["b"] and started(scheduler, LEASE_SECONDS, two) == ["c"]


def test_a_rate_limit_cools_the_provider_down_then_lets_it_back_one_at_a_time():
    scheduler = line(*(Ticket(name, "x") for name in "abc"), Ticket("other", "y"))
    for _ in range(3):
        scheduler.rate_limited("x", 0)
    assert [started(scheduler, now) for now in (14, 15, 74, 75)] == [["other"], ["a"], [], ["b", "c"]]
    scheduler.rate_limited("x", 100)
    assert scheduler.cool_downs["x"].until == 130
