from collections.abc import Sequence

from deskhand import host
from deskhand.gate.checks import Check, CheckContext, Finding, Verdict
from deskhand.packs.apps.adapter import Adapter
from deskhand.shared import app_rules
from deskhand.shared.settings import DesktopSettings


def of(adapters: Sequence[Adapter]) -> Check:
    def automation(context: CheckContext) -> list[Finding]:
        if not host.MACOS:
            return []
        from deskhand.host.macos.grants import Grants
        from deskhand.ops.grant_findings import finding

        named = {name for entry in context.settings.of(DesktopSettings).apps for name in app_rules.named(entry).names}
        return [
            finding(
                context,
                f"Automation: {one.name}",
                "Automation",
                Grants().automation(one.bundle_id),
                f"the {one.name} adapter",
                missing=Verdict.FAIL if one.app.names & named else Verdict.OFF,
            )
            for one in adapters
        ]

    return Check("Automation", automation)
