import errno
import os
import shlex

from deskhand import host
from deskhand.base import extras
from deskhand.base.text import counted, printable
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.host.packages import install_command
from deskhand.journal import integrity
from deskhand.ops import grant_findings
from deskhand.packs.files import documents, libreoffice
from deskhand.packs.files.pack import pack
from deskhand.workspace.policy import PathPolicy

STORE_SECONDS = 3
SETTINGS = Button("Open settings", page="settings")


@pack.check("Workspaces")
def workspaces(context: CheckContext) -> list[Finding]:
    path_policy, findings = PathPolicy(context.settings, context.state.folder), []
    for folder in path_policy.missing:
        fix = f"Bring it back, or run `deskhand config remove workspaces {shlex.quote(folder)}`."
        findings.append(Finding(Verdict.FAIL, f"{folder} is missing.", fix, "workspace_missing", button=SETTINGS))
    for folder in path_policy.workspaces:
        if host.MACOS and _is_guarded(folder):
            findings.append(grant_findings.closed_folder(folder))
        elif not os.access(folder, os.R_OK | os.X_OK):
            fix = f"Run `chmod u+rx {shlex.quote(folder)}`."
            findings.append(Finding(Verdict.FAIL, f"{folder} cannot be read.", fix, "workspace_closed"))
    if not context.settings.workspaces:
        return [Finding(Verdict.OFF, "None is open.", "Run `deskhand config add workspaces DIR`.", button=SETTINGS)]
    return findings or [Finding(Verdict.OK, f"{counted(len(path_policy.workspaces), 'folder')}, all there.")]


def _is_guarded(folder: str) -> bool:
    """A mode that forbids gives EACCES, and macOS's privacy rules give EPERM."""
    try:
        os.scandir(folder).close()
    except OSError as error:
        return error.errno == errno.EPERM
    return False


@pack.check("Fast search")
def ripgrep(context: CheckContext) -> Finding:
    if program := context.find_program("rg"):
        return Finding(Verdict.OK, program)
    return Finding(Verdict.OFF, "Searches work, and are faster with ripgrep.", f"Run `{install_command('ripgrep')}`.")


@pack.check("Old Word and PowerPoint files")
def old_office(context: CheckContext) -> Finding:
    if program := libreoffice.find(context.find_program):
        return Finding(Verdict.OK, program)
    return Finding(
        Verdict.OFF, ".doc and .ppt are read through LibreOffice.", f"Run `{install_command('libreoffice')}`."
    )


@pack.check("Scans")
def scans(context: CheckContext) -> Finding:
    if documents.has_ocr():
        return Finding(Verdict.OK, "They are read by OCR.")
    return Finding(Verdict.OFF, "They are given as pictures, and not searched.", extras.remedy("ocr"))


@pack.check("Undo's store")
def store(context: CheckContext) -> Finding:
    if context.services is None:
        return Finding(Verdict.OFF, "It is checked while Deskhand runs.")
    found = integrity.check(context.services.journal, STORE_SECONDS)
    if found.damaged:
        detail = (
            f"The old content of {counted(len(found.damaged), 'file')} is missing or damaged, first "
            f"{printable(found.damaged[0])}. An undo names those, and brings back the rest."
        )
        fix = f"If you have a backup of {context.state.folder / 'store'}, copy it back."
        return Finding(Verdict.WARN, detail, fix, "store_damaged")
    if found.unclaimed:
        detail = f"It holds {counted(found.unclaimed, 'file')} from an earlier database, kept for undo.keep_days."
        return Finding(Verdict.WARN, detail, "Put that database back to undo its changes.", "store_unclaimed")
    part = f" The newest {found.read:,} were read through." if found.read < found.count else ""
    return Finding(Verdict.OK, f"It holds all {counted(found.count, 'kept version')}.{part}")
