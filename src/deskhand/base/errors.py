"""The error contract: a sentence that says what to do next, and four fields that a program can act on."""

import errno
import json
import os
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Stage(StrEnum):
    RESOLVE = "resolve"
    VALIDATE = "validate"
    POLICY = "policy"
    STEERING = "steering"
    IDEMPOTENCY = "idempotency"
    APPROVAL = "approval"
    RUN = "run"


class Outcome(StrEnum):
    NOT_EXECUTED = "not_executed"
    COMPLETED = "completed"
    UNKNOWN = "unknown"


class Retry(StrEnum):
    FIX_ARGUMENTS = "fix_arguments"
    SAFE_RETRY = "safe_retry"
    OBSERVE_AGAIN = "observe_again"
    WAIT_FOR_USER = "wait_for_user"
    NEVER_RETRY = "never_retry"


@dataclass(frozen=True)
class SuggestedSetting:
    """The change of one setting that would let a refused call through. For a list, `value` is the entry to add."""

    kind: str
    key: str
    value: str | bool
    summary: str

    @property
    def command(self) -> str:
        import shlex

        if isinstance(self.value, bool):
            return f"deskhand config set {self.key} {str(self.value).lower()}"
        return f"deskhand config add {self.key} {shlex.quote(self.value)}"


class ToolError(Exception):
    """A refusal or fault. Subclasses set the usual stage, retry advice and HTTP status for their kind."""

    stage = Stage.RUN
    retry = Retry.NEVER_RETRY
    status = 500

    def __init__(
        self,
        code: str,
        message: str,
        *,
        stage: Stage | None = None,
        outcome: Outcome = Outcome.NOT_EXECUTED,
        retry: Retry | None = None,
        suggestion: SuggestedSetting | None = None,
        **details: Any,
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.outcome, self.suggestion, self.details = (
            code,
            message,
            outcome,
            suggestion,
            details,
        )
        self.stage, self.retry = stage or self.stage, retry or self.retry

    @property
    def contract(self) -> dict[str, Any]:
        retry = Retry.OBSERVE_AGAIN if (self.outcome, self.retry) == (Outcome.UNKNOWN, Retry.SAFE_RETRY) else self.retry
        details = {name: value for name, value in self.details.items() if value is not None}
        return {"code": self.code, "stage": self.stage, "outcome": self.outcome, "retry": retry, **details}

    @property
    def text(self) -> str:
        return f"{self.message}\nerror_contract={json.dumps(self.contract, separators=(',', ':'), ensure_ascii=False)}"


class Invalid(ToolError):
    retry, status = Retry.FIX_ARGUMENTS, 400


class Refused(ToolError):
    stage, retry, status = Stage.POLICY, Retry.WAIT_FOR_USER, 403


class NotFound(ToolError):
    retry, status = Retry.FIX_ARGUMENTS, 404


class Conflict(ToolError):
    retry, status = Retry.OBSERVE_AGAIN, 409


class Unavailable(ToolError):
    retry, status = Retry.WAIT_FOR_USER, 503


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def from_os_error(error: OSError) -> ToolError:
    """What the operating system refused, in the contract's terms."""
    reason = error.strerror or str(error)
    text = f"{reason}: {os.fsdecode(error.filename)}." if isinstance(error.filename, str | bytes) else f"{reason}."
    match error.errno:
        case errno.ENOENT:
            return NotFound("not_found", text)
        case errno.EEXIST | errno.ENOTEMPTY:
            return Conflict("already_exists", text)
        case errno.EACCES | errno.EPERM | errno.EROFS:
            return Refused("permission_denied", text, stage=Stage.RUN)
        case errno.ELOOP:
            return Refused("scoped_path_unsafe", f"{text} The path holds a link that loops or has just been changed.")
        case errno.ENOTDIR | errno.EISDIR | errno.ENAMETOOLONG | errno.EINVAL | errno.EILSEQ:
            return Invalid("invalid_path", text)
        case errno.ENOSPC | errno.EDQUOT:
            return Unavailable("disk_full", f"{text} The person must free some space.")
    return ToolError("os_error", text, retry=Retry.OBSERVE_AGAIN)
