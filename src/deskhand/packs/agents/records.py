"""What is known of each agent and team. All of it outlasts the daemon."""

import time
from enum import StrEnum
from typing import Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from deskhand.base.settings import Profile, Settings
from deskhand.base.state import new_id
from deskhand.gate.limits import Checkout, Delegate, Limits

Role = Literal["coder", "reviewer", "orchestrator"]
ConflictPolicy = Literal["advisory", "review", "fail"]


class Access(StrEnum):
    READ_ONLY = "read_only"
    WORKSPACE_WRITE = "workspace_write"
    FULL = "full"

    @property
    def profile(self) -> Profile:
        return list(Profile)[list(Access).index(self)]

    @classmethod
    def under(cls, profile: Profile) -> "Access":
        return list(cls)[list(Profile).index(profile)]


class Status(StrEnum):
    WAITING = "waiting"
    """For the tasks that it depends on."""
    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMEOUT = "timeout"
    STALLED = "stalled"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    OUTCOME_UNKNOWN = "outcome_unknown"
    SKIPPED = "skipped"
    BUDGET_EXHAUSTED = "budget_exhausted"
    QUALITY_FAILED = "quality_failed"

    @property
    def finished(self) -> bool:
        return self not in (Status.WAITING, Status.QUEUED, Status.RUNNING)

    def may_become(self, other: "Status") -> bool:
        match other:
            case Status.WAITING:
                return self.finished
            case Status.QUEUED | Status.SKIPPED:
                return self is Status.WAITING
            case Status.RUNNING:
                return self is Status.QUEUED
            case Status.QUALITY_FAILED:
                return self is Status.COMPLETED
            case Status.FAILED:
                return self in (Status.RUNNING, Status.COMPLETED)
            case Status.CANCELLED | Status.BUDGET_EXHAUSTED | Status.OUTCOME_UNKNOWN:
                return not self.finished
        return self is Status.RUNNING


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Usage(Record):
    input: int = 0
    """With those read from the provider's cache."""
    cached: int = 0
    output: int = 0
    """With those spent on reasoning."""

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    def beyond(self, earlier: "Usage") -> "Usage":
        return Usage(**{name: max(count - getattr(earlier, name), 0) for name, count in self})


class Resource(Record):
    name: str
    write: bool
    expected_revision: str | None = None


class Base(Record):
    """The commit that checkouts start from. A team has one."""

    source: str
    commit: str
    objects: str
    lend_objects: bool
    repo: str = Field(default_factory=lambda: new_id("base"), validation_alias=AliasChoices("repo", "ledger"))


class AgentSpec(Record):
    """What an agent was asked, with names resolved. It never changes."""

    prompt: str
    title: str | None
    role: Role | None
    concise: bool
    provider: str
    model: str | None
    reasoning: str | None
    access: Access
    confined: bool
    """Whether the provider's program runs in Deskhand's sandbox."""
    own_shell: bool
    cwd: str
    paths: list[str]
    """Like `cwd`, these name the person's folders, for which a checkout may stand in."""
    tools: list[str] | None
    tabs: list[str]
    base: Base | None
    """Set if it works in a checkout of its own."""
    shared: Checkout | None
    """The checkout of the agent that spawned it, if it works there."""
    resources: list[Resource]
    timeout_s: float
    idle_timeout_s: float
    retries: int

    @property
    def writes(self) -> bool:
        return self.access is not Access.READ_ONLY

    def limits(self, checkout: Checkout | None = None, delegate: Delegate | None = None) -> Limits:
        tools = None if self.tools is None else frozenset(self.tools)
        paths = None if self.access is Access.FULL else tuple(self.paths)
        return Limits(self.access.profile, tools, paths, checkout, delegate=delegate)

    def obstacle(self, settings: Settings) -> str | None:
        """Why these settings do not allow what was once allowed."""
        if settings.profile is Profile.READ_ONLY or not (self.confined or settings.profile is Profile.TRUSTED):
            return f"the profile is {settings.profile}"
        if Limits(paths=tuple(self.paths)).allowed_paths(settings) != self.paths:
            return "one of its folders is not in a workspace"
        if self.own_shell and not (settings.shell.enabled and settings.approvals == "off"):
            return "it has a shell of its own, and commands are off or need approval"
        return None


class Delivery(Record):
    """One time that work was applied."""

    tree: str
    agents: list[str]
    """Those whose work was in it."""
    transaction_id: str | None


class Work(Record):
    """An agent's checkout, as git trees in its base's shadow repository."""

    start: str
    """The base with its dependencies' patches."""
    result: str
    files: list[str] = []
    file_count: int = 0
    insertions: int = 0
    deletions: int = 0
    left_out: list[str] = []
    """Repositories inside the checkout and submodules that were written in, which no patch can carry."""
    on_disk: bool = True
    applied: str | None = None
    """The result that was last applied."""
    transaction_id: str | None = None
    deliveries: list[Delivery] = []
    """The latest last. The person's files, index and last commit may each hold a different one."""
    discarded: bool = False


class Problem(Record):
    code: str
    message: str


class Agent(Record):
    id: str = Field(default_factory=lambda: new_id("agent"))
    spec: AgentSpec = Field(validation_alias=AliasChoices("spec", "order"))
    """Release 0.1.0 stored it as `order`."""
    owner: str
    owner_session: str
    ancestors: list[str] = []
    """The agents above it, the nearest last."""
    team_id: str | None = None
    task_id: str | None = None
    depends_on: list[str] = []
    review_of: str | None = None

    status: Status = Status.WAITING
    problem: Problem | None = None
    created_at: float = Field(default_factory=time.time)
    queued_at: float = 0
    not_before: float = 0
    started_at: float | None = None
    ended_at: float | None = None
    idle_seconds: float = 0
    """Between its turns, since it first started."""
    idle_since: float | None = None

    conversation: str | None = None
    """The provider's own name for it."""
    generation: int = 0
    """How often the conversation was taken up again."""
    follow_up: str | None = None
    """What its next turn is told, in place of the task. It stays until a turn has been completed."""
    cut_short: bool = False
    messages: list[str] = []
    retried: int = 0
    revisions: int = 0
    damaged: bool = False

    usage: Usage = Field(default_factory=Usage)
    reported: Usage = Field(default_factory=Usage)
    """The provider's last running total for the conversation."""
    tool_calls: int = 0
    result: str = ""
    approves: bool | None = None
    lessons: list[str] = []
    work: Work | None = None
    transactions: list[str] = []
    """What its own tools did to the person's folders, if it has no checkout."""
    not_undoable: str | None = None

    @property
    def client(self) -> str:
        return f"agent:{self.id}"

    @property
    def label(self) -> str:
        return self.spec.title or self.task_id or self.id

    @property
    def seconds_worked(self) -> float | None:
        if self.started_at is None:
            return None
        return round((self.idle_since or self.ended_at or time.time()) - self.started_at - self.idle_seconds, 1)

    def become(self, status: Status, code: str = "", message: str = "") -> None:
        if not self.status.may_become(status):
            raise RuntimeError(f"An agent cannot go from {self.status} to {status}")
        if self.status is Status.RUNNING:
            self.idle_since = time.time()
        self.idle_since = self.idle_since or (self.ended_at if self.started_at else None)
        if status is Status.RUNNING and self.idle_since:
            self.idle_seconds, self.idle_since = self.idle_seconds + time.time() - self.idle_since, None
        self.status, self.ended_at = status, time.time() if status.finished else None
        if code or status is Status.RUNNING:
            self.problem = Problem(code=code, message=message) if code else None

    def go_on(self, follow_up: str | None, *, cut_short: bool = False) -> None:
        """Another turn, in the same conversation and the same checkout."""
        self.become(Status.WAITING)
        self.follow_up, self.cut_short, self.generation = follow_up, cut_short, self.generation + 1


class Team(Record):
    id: str = Field(default_factory=lambda: new_id("team"))
    title: str | None
    ancestors: list[str]
    members: list[str]
    """Each after those that it depends on."""
    max_parallel: int
    max_revisions: int
    max_retries: int
    timeout_s: float | None
    call_budget: int | None
    token_budget: int | None
    conflict_policy: ConflictPolicy
    created_at: float = Field(default_factory=time.time)
    opened_at: float = Field(default_factory=time.time)
    """When its time budget began."""
    retried: int = 0
    next_retry_at: float = 0
    announced: bool = False

    @property
    def label(self) -> str:
        return self.title or self.id
