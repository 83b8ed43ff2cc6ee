"""A macOS grant as a finding, for the packs that need one."""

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
    button = Button("Open System Settings", post=("health", "panes", pane))
    return Finding(missing, f"Not allowed. It is needed for {enables}.", fix, "denied", title, button)
