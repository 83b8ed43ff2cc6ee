import asyncio

from deskhand import host
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.host.packages import install_command
from deskhand.packs.desktop.pack import pack
from deskhand.shared import app_rules
from deskhand.shared.settings import DesktopSettings

FROM_THE_DESKTOP = "From a terminal in the desktop session, run `deskhand restart`."


@pack.check("Accessibility")
async def accessibility(context: CheckContext) -> list[Finding]:
    # The trusted profile has the tools on unasked, also on a computer that has no desktop.
    missing = Verdict.FAIL if context.settings.of(DesktopSettings).apps else Verdict.OFF
    if host.MACOS:
        return await asyncio.to_thread(_granted, context, missing)
    if app_rules.switched_off(context.settings):
        fix, settings = "Run `deskhand config add desktop.apps NAME`.", Button("Open settings", page="settings")
        return [Finding(Verdict.OFF, "No app is allowed yet.", fix, button=settings)]
    from deskhand.host.linux.grants import obstacle

    if (code := await obstacle()) is None:
        return [Finding(Verdict.OK, "The desktop has an accessibility bus.")]
    detail, fix = {
        "no_display": ("Deskhand has no display.", FROM_THE_DESKTOP),
        "no_session_bus": ("The desktop's session bus does not answer.", FROM_THE_DESKTOP),
        "no_accessibility_bus": (
            "The desktop has no accessibility bus.",
            f"Run `{install_command('at-spi2-core')}`, and log in again.",
        ),
    }[code]
    return [Finding(missing, detail, fix, code)]


def _granted(context: CheckContext, missing: Verdict) -> list[Finding]:
    from deskhand.host.macos.grants import Grants
    from deskhand.ops.grant_findings import finding

    grants, lesser = Grants(), Verdict.WARN if missing is Verdict.FAIL else missing
    return [
        finding(
            context, "Accessibility", "Accessibility", grants.accessibility(), "the desktop tools", missing=missing
        ),
        finding(context, "Screen Recording", "ScreenCapture", grants.screen_recording(), "screenshots", missing=lesser),
    ]
