import asyncio

from deskhand import host
from deskhand.base.settings import Profile
from deskhand.base.text import printable
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.ops import undo_words
from deskhand.packs.shell.pack import pack
from deskhand.sandbox import scratch, trial
from deskhand.sandbox.method import Methods
from deskhand.sandbox.status import undo_status
from deskhand.workspace.policy import PathPolicy


@pack.check("Sandbox")
async def sandbox(context: CheckContext) -> Finding:
    if not context.settings.shell.enabled or context.settings.profile is Profile.READ_ONLY:
        fix = "" if context.settings.shell.enabled else "Run `deskhand config set shell.enabled true`."
        return Finding(Verdict.OFF, "The shell is off.", fix, button=Button("Open settings", page="settings"))
    if context.settings.profile is Profile.TRUSTED:
        return Finding(Verdict.OFF, "Under the trusted profile, commands run unconfined.")
    found = host.new_sandbox(context.find_program)
    scratch_folder = await asyncio.to_thread(scratch.prepared, PathPolicy(context.settings, context.state.folder))
    if fault := await trial.fault_of(found, scratch_folder):
        code = "no_sandbox" if fault == trial.MISSING else "sandbox_forbidden"
        return Finding(Verdict.FAIL, f"Commands are refused. {fault}", found.install_hint, code)
    return Finding(Verdict.OK, "A command in it used a workspace, and reached no secret, other folder or port.")


@pack.check("Undo for commands")
def undo(context: CheckContext) -> Finding:
    if not context.settings.shell.enabled or context.settings.profile is Profile.READ_ONLY:
        return Finding(Verdict.OFF, "The shell is off.")
    services = context.services
    methods = services.runner.methods if services else Methods(lambda: context.settings.undo)
    status = undo_status(context.settings, methods, services.journal if services else None)
    detail = undo_words.describe(status)
    if services and status["method"] == "compare":
        for root in services.path_policy().workspaces:
            if obstacle := services.journal.baselines.obstacle(root):
                detail += f" Commands in {printable(root)} cannot be undone: {obstacle}."
                return Finding(Verdict.WARN, detail, "Make smaller folders workspaces.", "workspace_not_covered")
    return Finding(Verdict.OK, detail)
