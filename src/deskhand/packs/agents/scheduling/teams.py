"""A team's rules, as functions of its records: what may start, what goes back for revision, and how it all stands."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from deskhand.packs.agents.records import Agent, Problem, Status, Team
from deskhand.packs.agents.running import prompts

Mode = Literal["all", "any", "majority"]


class Standing(StrEnum):
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


def in_order(depends_on: Mapping[str, Sequence[str]], review_of: Mapping[str, str]) -> list[str]:
    """Each task after all that it waits for. Raises CycleError."""

    def awaited(task: str) -> Iterator[str]:
        for other in depends_on[task]:
            yield other
            # To build on reviewed work is to wait for all its reviews.
            if (subject := review_of.get(other, other)) != review_of.get(task):
                yield from (reviewer for reviewer in review_of if review_of[reviewer] == subject)

    return list(graphlib.TopologicalSorter({task: list(awaited(task)) for task in depends_on}).static_order())


class Graph:
    def __init__(self, team: Team, agents: Mapping[str, Agent]) -> None:
        self.team = team
        self.tasks = {name: agents[name] for name in team.members if name in agents}

    def reviewers(self, task: Agent) -> list[Agent]:
        return [other for other in self.tasks.values() if other.review_of == task.id]

    def before(self, task: Agent) -> list[Agent]:
        """All that a task builds on, each after what it builds on itself."""
        wanted, found = set(task.depends_on), []
        for other in reversed(self.tasks.values()):
            if other.id in wanted:
                wanted.update(other.depends_on)
                found.append(other)
        return found[::-1]

    def standing(self, task: Agent) -> Standing:
        """Reviewed work has succeeded only once it is approved, and its reviews stand or fall with it."""
        if task.status is not Status.COMPLETED:
            return standing_alone(task)
        if task.review_of:
            return self.standing(self.tasks[task.review_of])
        reviewers = self.reviewers(task)
        if any(standing_alone(reviewer) is Standing.FAILED for reviewer in reviewers):
            return Standing.FAILED
        approved = all(reviewer.status is Status.COMPLETED and reviewer.approves for reviewer in reviewers)
        return Standing.SUCCEEDED if approved else Standing.PENDING

    def problem(self, task: Agent) -> Problem | None:
        if task.status is Status.COMPLETED and self.standing(task) is Standing.FAILED:
            return Problem(code="not_approved", message="The work under review was not approved.")
        return task.problem

    @property
    def finished(self) -> bool:
        return all(self.standing(task) is not Standing.PENDING for task in self.tasks.values())

    @property
    def tool_calls(self) -> int:
        return sum(task.tool_calls for task in self.tasks.values())

    @property
    def tokens(self) -> int:
        return sum(task.usage.total for task in self.tasks.values())

    def spent(self, now: float) -> str | None:
        """The budget that stops further admissions. What is already running goes on."""
        budgets = (
            ("team_timeout_s", self.team.timeout_s, now - self.team.opened_at),
            ("admission_tool_call_budget", self.team.call_budget, self.tool_calls),
            ("admission_token_budget", self.team.token_budget, self.tokens),
        )
        return next((name for name, limit, used in budgets if limit is not None and used >= limit), None)

    def overlaps(self) -> Iterator[tuple[Agent, Agent, list[str]]]:
        """Tasks that changed the same files, though neither built on the other."""
        changed = [task for task in self.tasks.values() if task.work and not task.work.discarded]
        for one, other in itertools.combinations(changed, 2):
            assert one.work and other.work
            shared = set(one.work.files) & set(other.work.files)
            if shared and all(earlier is not one for earlier in self.before(other)):
                yield one, other, sorted(shared)

    def advance(self, now: float) -> Iterator[Agent]:
        """Make every move that is due, and give each task that moved."""
        if self.team.conflict_policy == "fail":
            yield from self._fail_overlaps()
        spent = self.spent(now)
        for task in self.tasks.values():
            if task.status is Status.COMPLETED:
                yield from self._revise(task)
            if task.status is Status.WAITING:
                needs = {other: self._standing_for(task, self.tasks[other]) for other in task.depends_on}
                if failed := [self.tasks[other].label for other in needs if needs[other] is Standing.FAILED]:
                    task.become(Status.SKIPPED, "dependency_failed", f"{', '.join(failed)} did not succeed.")
                    yield task
                elif Standing.PENDING not in needs.values():
                    task.become(Status.QUEUED)
                    yield task
            if task.status is Status.QUEUED and spent:
                task.become(Status.BUDGET_EXHAUSTED, "budget_exhausted", f"The team's {spent} is used up.")
                yield task

    def reopen(self, task: Agent) -> Iterator[Agent]:
        """A task is to run again: so are its reviews, and whatever was skipped may get its turn."""
        self.team.announced = False
        for other in self.tasks.values():
            if other.status is Status.SKIPPED:
                other.become(Status.WAITING)
                yield other
            elif other.review_of == task.id and other.status is Status.COMPLETED:
                other.go_on(prompts.REVIEW_AGAIN)
                yield other

    def _standing_for(self, task: Agent, needed: Agent) -> Standing:
        under_review = task.review_of and task.review_of in (needed.id, needed.review_of)
        return standing_alone(needed) if under_review else self.standing(needed)

    def _revise(self, task: Agent) -> Iterator[Agent]:
        reviewers = self.reviewers(task)
        objections = [reviewer for reviewer in reviewers if not reviewer.approves]
        if not objections or any(reviewer.status is not Status.COMPLETED for reviewer in reviewers):
            return
        if task.revisions < self.team.max_revisions:
            task.revisions += 1
            task.go_on(prompts.revision(objections))
            yield from self.reopen(task)
        else:
            message = f"{objections[0].label} still asks for changes, and max_revisions is used up."
            task.become(Status.QUALITY_FAILED, "quality_failed", message)
        yield task

    def _fail_overlaps(self) -> Iterator[Agent]:
        for one, other, files in self.overlaps():
            if one.status is other.status is Status.COMPLETED:
                first, later = sorted((one, other), key=lambda task: task.ended_at or 0)
                later.become(Status.FAILED, "patch_conflict", f"{first.label} also changed {', '.join(files[:5])}.")
                yield later


def standing_alone(agent: Agent) -> Standing:
    if not agent.status.finished:
        return Standing.PENDING
    return Standing.SUCCEEDED if agent.status is Status.COMPLETED else Standing.FAILED


@dataclass(frozen=True)
class Tally:
    succeeded: int
    failed: int
    pending: int
    cancelled: bool

    @classmethod
    def of(cls, standings: Iterable[tuple[Agent, Standing]]) -> "Tally":
        pairs = list(standings)
        failed = [agent.status for agent, standing in pairs if standing is Standing.FAILED]
        pending = sum(standing is Standing.PENDING for _, standing in pairs)
        cancelled = Status.CANCELLED in failed and set(failed) <= {Status.CANCELLED, Status.SKIPPED}
        return cls(len(pairs) - len(failed) - pending, len(failed), pending, cancelled)

    def needed(self, mode: Mode) -> int:
        total = self.succeeded + self.failed + self.pending
        return {"all": total, "any": 1, "majority": total // 2 + 1}[mode]

    def success(self, mode: Mode) -> bool:
        return self.succeeded >= self.needed(mode)

    def possible(self, mode: Mode) -> bool:
        return self.succeeded + self.pending >= self.needed(mode)

    def met(self, mode: Mode) -> bool:
        """`all` is met when everything has ended, however it went. A quorum counts only what succeeded."""
        return not self.pending if mode == "all" else self.success(mode)

    def decided(self, mode: Mode) -> bool:
        return self.met(mode) or (mode != "all" and not self.possible(mode))

    @property
    def outcome(self) -> str:
        if self.pending or not self.failed:
            return "running" if self.pending else "completed"
        return "cancelled" if self.cancelled else "partial_failure" if self.succeeded else "failed"
