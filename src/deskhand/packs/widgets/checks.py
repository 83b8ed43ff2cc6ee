from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.packs.widgets.pack import pack
from deskhand.packs.widgets.registry import WidgetRegistry


@pack.check("Widgets")
def widgets(context: CheckContext) -> list[Finding]:
    if context.services is None:
        return []
    return [
        Finding(
            Verdict.FAIL,
            f"{slot.title} does not load: {slot.problem}",
            f"Run `deskhand widget install {slot.name}`, or `deskhand widget disable {slot.name}`.",
            "widget_broken",
            button=Button("Open the board", page="board"),
        )
        for slot in context.services.get(WidgetRegistry).slots.values()
        if slot.state == "broken"
    ] or [Finding(Verdict.OK, "Each that is switched on loads.")]
