"""macOS's grants as findings, for the packs that need them."""

import sys

from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.host.macos import grants
from deskhand.host.macos.grants import Grant, Pane


def finding(context: CheckContext, title: str, pane: Pane, grant: Grant, enables: str, *, missing: Verdict) -> Finding:
    """`missing` is how bad a refusal is, given what the person has switched on."""
    if context.services is None:
        detail = f"Only the running daemon can say. For this terminal it is {grant}."
        return Finding(Verdict.OFF, detail, "Run `deskhand start`.", "daemon_not_running", title)
    if grant is Grant.ALLOWED:
        return Finding(Verdict.OK, f"Allowed, for {enables}.", title=title)
    if grant is Grant.NOT_ASKED:
        detail = f"Not yet asked for. macOS asks at the first use of {enables}."
        return Finding(Verdict.OFF, detail, code="not_asked", title=title)
    if grant is Grant.UNKNOWN:
        return Finding(Verdict.OFF, "Not checked: macOS says only while the app is open.", code="unknown", title=title)
    fix = f"Switch on {grants.holder()} in {grants.place(pane)}, then run `deskhand restart`."
    if pane != "Automation":
        fix += " If it is not in the list, add it with +, or ask from the dashboard's Health page."
    button = Button("Open System Settings" if pane == "Automation" else "Ask macOS", post=("health", "panes", pane))
    return Finding(missing, f"Not allowed. It is needed for {enables}.", fix, "denied", title, button)


def own_place() -> Finding | None:
    """A client that has no grant for the folder that Deskhand lies in cannot start it, and shows no prompt."""
    if not (folder := grants.guarded_folder(sys.prefix) or grants.guarded_folder(__file__)):
        return None
    detail = f"Deskhand lies in {folder}, which macOS keeps closed to some clients and at login."
    fix = "Move it to a folder such as ~/deskhand, start it there, and connect your clients again."
    return Finding(Verdict.WARN, detail, fix, "guarded_folder")


def closed_folder(folder: str) -> Finding:
    pane: Pane = "FilesAndFolders"
    fix = f"Let {grants.holder()} use it in {grants.place(pane)}. Or run `deskhand restart` in Terminal, which asks."
    button = Button("Open System Settings", post=("health", "panes", pane))
    return Finding(Verdict.FAIL, f"macOS keeps {folder} closed to Deskhand.", fix, "workspace_guarded", button=button)
