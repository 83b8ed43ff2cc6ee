import tempfile

from deskhand import host
from deskhand.base.settings import Profile
from deskhand.base.text import printable, shorten
from deskhand.gate.checks import Button, Finding, Scene, Verdict
from deskhand.host.running import finish
from deskhand.host.sandbox import Confinement
from deskhand.ops import undo_words
from deskhand.packs.shell.declared import pack
from deskhand.sandbox.method import Methods
from deskhand.sandbox.status import undo_status

TRIAL_SECONDS = 10


@pack.check("Sandbox")
async def sandbox(scene: Scene) -> Finding:
    """It runs a command that does nothing: a system can have the program and still forbid it."""
    if not scene.settings.shell.enabled or scene.settings.profile is Profile.READ_ONLY:
        fix = "" if scene.settings.shell.enabled else "Run `deskhand config set shell.enabled true`."
        return Finding(Verdict.OFF, "The shell is off.", fix, button=Button("Open settings", page="settings"))
    if scene.settings.profile is Profile.TRUSTED:
        return Finding(Verdict.OFF, "Under the trusted profile, commands run unconfined.")
    found = host.new_sandbox(scene.find_program)
    with tempfile.TemporaryDirectory() as temp:
        if (command := found.wrap(Confinement(cwd="/", temp=temp), ["/bin/sh", "-c", ":"])) is None:
            return Finding(Verdict.FAIL, "There is none, so commands are refused.", found.install_hint, "no_sandbox")
        trial = await finish(command, TRIAL_SECONDS)
    if trial.code:
        detail = f"It does not start, so commands are refused: {shorten(' '.join(trial.complaint.split()), 200)}"
        return Finding(Verdict.FAIL, detail, found.install_hint, "sandbox_forbidden")
    return Finding(Verdict.OK, "A command ran in it.")


@pack.check("Undo for commands")
def undo(scene: Scene) -> Finding:
    if not scene.settings.shell.enabled or scene.settings.profile is Profile.READ_ONLY:
        return Finding(Verdict.OFF, "The shell is off.")
    services = scene.services
    methods = services.runner.methods if services else Methods(lambda: scene.settings.undo)
    status = undo_status(scene.settings, methods, services.journal if services else None)
    detail = undo_words.describe(status)
    if services and status["method"] == "compare":
        for root in services.reach().workspaces:
            if obstacle := services.journal.baselines.obstacle(root):
                detail += f" Commands in {printable(root)} cannot be undone: {obstacle}."
                return Finding(Verdict.WARN, detail, "Make smaller folders workspaces.", "workspace_not_covered")
    return Finding(Verdict.OK, detail)
