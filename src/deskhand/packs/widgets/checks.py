from deskhand.gate.checks import Button, Finding, Scene, Verdict
from deskhand.packs.widgets.pack import pack
from deskhand.packs.widgets.shelf import Shelf


@pack.check("Widgets")
def widgets(scene: Scene) -> list[Finding]:
    if scene.services is None:
        return []
    return [
        Finding(
            Verdict.FAIL,
            f"{slot.title} does not load: {slot.problem}",
            f"Run `deskhand widget install {slot.name}`, or `deskhand widget disable {slot.name}`.",
            "widget_broken",
            button=Button("Open the board", page="board"),
        )
        for slot in scene.services.get(Shelf).slots.values()
        if slot.state == "broken"
    ] or [Finding(Verdict.OK, "Each that is switched on loads.")]
