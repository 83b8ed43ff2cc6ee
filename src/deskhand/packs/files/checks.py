import os
import shlex

from deskhand.base.text import counted
from deskhand.gate.checks import Button, Finding, Scene, Verdict
from deskhand.host.packages import install_command
from deskhand.packs.files.declared import pack
from deskhand.workspace.policy import PathPolicy

SETTINGS = Button("Open settings", page="settings")


@pack.check("Workspaces")
def workspaces(scene: Scene) -> list[Finding]:
    reach, findings = PathPolicy(scene.settings, scene.state.folder), []
    for folder in reach.missing:
        fix = f"Bring it back, or run `deskhand config remove workspaces {shlex.quote(folder)}`."
        findings.append(Finding(Verdict.FAIL, f"{folder} is missing.", fix, "workspace_missing", button=SETTINGS))
    for folder in reach.workspaces:
        if not os.access(folder, os.R_OK | os.X_OK):
            fix = f"Run `chmod u+rx {shlex.quote(folder)}`."
            findings.append(Finding(Verdict.FAIL, f"{folder} cannot be read.", fix, "workspace_closed"))
    if not scene.settings.workspaces:
        return [Finding(Verdict.OFF, "None is open.", "Run `deskhand config add workspaces DIR`.", button=SETTINGS)]
    return findings or [Finding(Verdict.OK, f"{counted(len(reach.workspaces), 'folder')}, all there.")]


@pack.check("Fast search")
def ripgrep(scene: Scene) -> Finding:
    if program := scene.find_program("rg"):
        return Finding(Verdict.OK, program)
    return Finding(Verdict.OFF, "Searches work, and are faster with ripgrep.", f"Run `{install_command('ripgrep')}`.")
