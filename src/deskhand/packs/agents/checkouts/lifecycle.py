"""Where agents' files are, and the life of their work: checked out, recorded, applied, discarded. All of it blocks."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deskhand.base.errors import Conflict, Invalid, Refused, Retry
from deskhand.base.text import counted, printable
from deskhand.gate.limits import Checkout
from deskhand.gate.services import Services
from deskhand.journal.records import PERSON, Author
from deskhand.packs.agents.checkouts import applying
from deskhand.packs.agents.checkouts.git import Git, GitFailed
from deskhand.packs.agents.checkouts.shadow_repo import ShadowRepo, remove_folder
from deskhand.packs.agents.records import Access, Agent, AgentSpec, Base, Delivery, Work
from deskhand.packs.agents.running.faults import Fault

DELIVERIES_KEPT = 20


@dataclass(frozen=True)
class Patch:
    """The work of one agent with all that it built on, or of a whole team."""

    repo: ShadowRepo
    tree: str
    agents: list[Agent]
    """Those whose work is in it."""
    changes: list[applying.Change]
    run_later: list[str]

    def diff(self) -> str:
        return self.repo.diff(self.repo.base.commit, self.tree)

    def exact(self) -> bytes:
        return self.repo.patch(self.repo.base.commit, self.tree)


def unwatched(services: Services, spec: AgentSpec) -> str | None:
    """Why undo would not cover all that an agent does in place."""
    if spec.access is Access.FULL:
        return "with full access it can change more than its folder"
    if services.runner.methods.usual(confined=spec.confined).records:
        return None
    obstacles = ((path, services.journal.baselines.obstacle(path)) for path in spec.paths)
    return next((f"{path} is not watched: {why}" for path, why in obstacles if why), None)


def nothing_to_apply() -> Invalid:
    return Invalid("nothing_to_apply", "There is no work in a checkout: it was done in place, or discarded.")


def _require_base(repo: ShadowRepo) -> None:
    if not repo.has_base():
        raise Conflict(
            "base_missing",
            f"The repository {printable(repo.base.source)} no longer has {repo.base.commit[:12]}, the commit that "
            "the work started from. Fetch it back, or copy what you need from the checkout and discard the work.",
            retry=Retry.WAIT_FOR_USER,
        )


def _trees(checkouts: Sequence[Work]) -> list[str]:
    return [tree for work in checkouts for tree in (work.start, work.result, work.applied) if tree]


class Checkouts:
    def __init__(self, services: Services) -> None:
        self._services = services

    def folder(self, agent: Agent) -> str:
        path_policy = self._services.path_policy()
        return f"{path_policy.delegated}/{zlib.crc32(os.fsencode(path_policy.state_folder)):08x}/{agent.id}"

    def log_path(self, agent: Agent) -> Path:
        return self._services.state.subfolder("agents") / f"{agent.id}.log"

    def checkout(self, agent: Agent) -> Checkout | None:
        if (base := agent.spec.base) is None:
            return agent.spec.shared
        return Checkout(base.source, f"{self.folder(agent)}/tree", base.objects if base.lend_objects else None)

    def repo(self, base: Base) -> ShadowRepo:
        if not os.path.isdir(base.objects):
            raise Conflict(
                "repository_missing",
                f"The repository {printable(base.source)} has been moved or removed, and the work builds on it. "
                "Put it back, or copy what you need from the checkout and discard the work.",
                retry=Retry.WAIT_FOR_USER,
            )
        return ShadowRepo(Git.find(self._services), base, self._services.state.subfolder("agents"))

    def require_checkout(self, agent: Agent) -> None:
        """Check that it has one, or can be given one. The shadow repository alone is not enough for this."""
        work, checkout, base = agent.work, self.checkout(agent), agent.spec.base
        if not (checkout and base) or (work and work.on_disk and agent.spec.writes and os.path.isdir(checkout.path)):
            return
        (repo := self.repo(base)).create()
        if not repo.has_base(in_repository=True):
            kept = self.is_unapplied(agent) and repo.has_base()
            raise Conflict(
                "base_missing",
                f"{agent.id} needs a new checkout of {base.commit[:12]}, and the repository {printable(base.source)} "
                "no longer has that commit. Fetch it back, or spawn another agent."
                + (f" Its work is kept: the person can run `deskhand agent apply {agent.id}`." if kept else ""),
                retry=Retry.WAIT_FOR_USER,
            )

    def check_out(self, agent: Agent, earlier: Sequence[Agent]) -> Work:
        """An agent that writes keeps its checkout from turn to turn. One that reads gets the latest."""
        checkout, work = self.checkout(agent), agent.work
        assert checkout and agent.spec.base
        self.require_checkout(agent)
        repo = self.repo(agent.spec.base)
        if work is None or work.discarded or not agent.spec.writes:
            try:
                start = repo.combine([other.work for other in earlier if other.work and not other.work.discarded])
            except GitFailed as failure:
                message = f"The patches of the tasks that it depends on do not fit together. {failure.message}"
                raise Fault("dependency_conflict", message) from None
            work = Work(start=start, result=start, on_disk=False)
        if not (work.on_disk and os.path.isdir(checkout.path)):
            repo.check_out(work.result, checkout.path, self._services.path_policy().conceals)
        for folder in (agent.spec.cwd, *agent.spec.paths):
            if os.path.realpath(inside := checkout.inward(folder)) == inside:
                os.makedirs(inside, exist_ok=True)
        return work.model_copy(update={"on_disk": True})

    def record(self, agent: Agent) -> Work | None:
        checkout, work = self.checkout(agent), agent.work
        if not (checkout and work and work.on_disk and agent.spec.base and agent.spec.writes):
            return work
        if not os.path.isdir(checkout.path):
            return work.model_copy(update={"on_disk": False})
        repo = self.repo(agent.spec.base)
        try:
            return repo.record(work, checkout.path, agent.spec.paths)
        except GitFailed:
            _require_base(repo)
            raise

    def state(self, work: Work) -> str:
        if work.discarded or (work.result == work.start and not work.left_out):
            return "discarded" if work.discarded else "unchanged"
        return "applied" if work.applied == work.result and not self._is_undone(work) else "unapplied"

    def is_unapplied(self, agent: Agent) -> bool:
        work = agent.work
        return bool(work and not work.discarded and (work.left_out or self.state(work) == "unapplied"))

    def patch(self, agents: Sequence[Agent]) -> Patch:
        """Their patches on the base, in order. Of discarded work, only what had been applied is in it."""
        carried = [agent for agent in agents if agent.work and not agent.work.discarded]
        base = next((agent.spec.base for agent in carried if agent.spec.base), None)
        if base is None:
            raise nothing_to_apply()
        repo, checkouts = self.repo(base), [agent.work for agent in agents if agent.work]
        _require_base(repo)
        kept = [self._as_applied(work) if work.discarded else work for work in checkouts]
        dropped = any(each.result != work.result for each, work in zip(kept, checkouts, strict=True))
        try:
            tree = checkouts[0].result if len(checkouts) == 1 else repo.combine(kept)
            # What built on discarded work has it in its own trees, so those were never written out as they are.
            earlier = [repo.combine(list(map(self._as_applied, checkouts)))] if dropped else _trees(checkouts)
        except GitFailed as failure:
            why = (
                "The work builds on a task whose work was discarded, and does not fit without it. Copy what you need."
                if dropped
                else "The tasks' patches do not fit together. Apply them one by one."
            )
            raise Conflict("patch_conflict", f"{why} {failure.message}", retry=Retry.WAIT_FOR_USER) from None
        # One that held other agents' work too is no guide: that work would be taken out again.
        names = {agent.id for agent in agents}
        histories = [[one for one in work.deliveries if names.issuperset(one.agents)] for work in checkouts]
        for history in histories:
            earlier += [one.tree for one in history if not self._is_undone(one)][-1:]
        changes = applying.changes(repo, tree, earlier, [one.tree for history in histories for one in history])
        return Patch(repo, tree, carried, changes, applying.run_later(changes, self._services.path_policy()))

    def _is_undone(self, applied: Work | Delivery) -> bool:
        return bool(applied.transaction_id and self._services.journal.records.tally(applied.transaction_id)[1])

    def _as_applied(self, work: Work) -> Work:
        """As much of it as is in the person's folder."""
        return work.model_copy(update={"result": work.start if self._is_undone(work) else work.applied or work.start})

    def secure(self, agents: Sequence[Agent]) -> None:
        """Before their checkouts go, have the shadow repository hold all that it takes to apply their work."""
        for name, base in {agent.spec.base.repo: agent.spec.base for agent in agents if agent.spec.base}.items():
            sharing = (agent for agent in agents if agent.spec.base and agent.spec.base.repo == name)
            if checkouts := [agent.work for agent in sharing if agent.work]:
                self.repo(base).secure(
                    [*_trees(checkouts), *(one.tree for work in checkouts for one in work.deliveries)]
                )

    def apply(self, patch: Patch, label: str, *, run_later: bool) -> str | None:
        if patch.run_later and not run_later:
            raise Refused(
                "runs_later",
                f"Nothing was applied. The work changes {counted(len(patch.run_later), 'file')} that other programs "
                f"run outside the sandbox, first {patch.run_later[0]}. Read the diff, then add --allow-run-later.",
                paths=patch.run_later[:20],
            )
        author = Author("agent apply", PERSON, "", self._services.activity.redacted(label))
        return applying.apply(self._services, patch.repo, patch.changes, author)

    def mark_applied(self, patch: Patch, transaction_id: str | None) -> None:
        delivery = Delivery(tree=patch.tree, agents=[agent.id for agent in patch.agents], transaction_id=transaction_id)
        for work in (agent.work for agent in patch.agents if agent.work):
            if (state := self.state(work)) == "unapplied" or transaction_id:
                work.deliveries = [*work.deliveries, delivery][-DELIVERIES_KEPT:]
            if state != "applied":
                work.applied, work.transaction_id = work.result, transaction_id

    def remove_checkout(self, agent: Agent) -> None:
        remove_folder(Path(self.folder(agent), "tree"))
        # Its changes there can no longer be undone, and would stand in the way of `undo --since`.
        records = self._services.journal.records
        for transaction in records.newest(client=agent.client, quiet=True) if agent.spec.base else ():
            paths = (path for recorded in records.steps(transaction.id) for path in recorded.step.paths)
            if all(path.startswith(self.folder(agent)) for path in paths):
                records.forget(transaction.id, durable=False)

    def remove(self, agent: Agent) -> None:
        """A team shares its shadow repository, and so is removed whole."""
        self.remove_checkout(agent)
        remove_folder(Path(self.folder(agent)))
        self.log_path(agent).unlink(missing_ok=True)
        if agent.spec.base:
            remove_folder(self._services.state.subfolder("agents") / f"{agent.spec.base.repo}.git")
