"""Keeping what a run plants from going live. How that is found depends on whether its writes are recorded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from deskhand.journal.comparisons import Comparison
from deskhand.journal.recordings import Recording
from deskhand.sandbox import planted
from deskhand.sandbox.guards import GuardedNames
from deskhand.sandbox.survey import Findings, Surveyor
from deskhand.workspace.policy import PathPolicy


@dataclass
class Found:
    certain: planted.Planted = field(default_factory=dict)
    uncertain: planted.Planted = field(default_factory=dict)


class Guarding(Protocol):
    def look(self, *, unattended: bool) -> Found:
        """`unattended` is for a job that is still running or was long-lived. This blocks."""


def guard_rules(policy: PathPolicy, findings: Findings) -> tuple[Sequence[str], Sequence[str], Sequence[str]]:
    """The arguments of `GuardedNames`, which go to the recorder as JSON."""
    linked = [os.path.realpath(path) for path, (_, target) in findings.guarded.items() if target is not None]
    return policy.workspaces, policy.run_later.prefixes, linked


@dataclass
class ByRecording:
    recording: Recording
    names: GuardedNames

    def look(self, *, unattended: bool) -> Found:
        return Found(planted.among_written(self.recording.guarded, self.names))


@dataclass
class ByComparing:
    comparison: Comparison
    surveyor: Surveyor
    policy: PathPolicy
    writable: Sequence[str]
    before: Findings

    def look(self, *, unattended: bool) -> Found:
        found = Found()
        for path, harmless in planted.find(self.before, self.surveyor.survey(self.policy, self.writable)).items():
            is_certain = not unattended and self.comparison.scope.holds(path)
            (found.certain if is_certain else found.uncertain)[path] = harmless
        return found
