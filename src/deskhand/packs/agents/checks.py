from deskhand.base.errors import ToolError
from deskhand.base.text import counted
from deskhand.gate.checks import Button, Finding, Scene, Verdict
from deskhand.packs.agents import roster
from deskhand.packs.agents.crew import Crew
from deskhand.packs.agents.pack import pack
from deskhand.packs.agents.settings import AgentSettings

PAGE = Button("Open", page="agents")


@pack.check("Delegated agents")
async def default_agent(scene: Scene) -> Finding:
    """A provider's program is run only if the person has chosen it."""
    chosen = scene.settings.of(AgentSettings)
    if not (chosen.provider and scene.services):
        installed = [one.title for one in roster.providers(chosen).values() if scene.find_program(one.program)]
        if not installed:
            return Finding(Verdict.OFF, "No provider is installed: Codex, Claude Code or OpenCode.")
        return Finding(Verdict.OK, f"Installed: {', '.join(installed)}.")
    try:
        choice = await scene.services.get(Crew).roster.choose(None, None, None)
    except ToolError as error:
        return Finding(
            Verdict.FAIL, error.message, "Or choose another: `deskhand agent default NAME`.", error.code, button=PAGE
        )
    return Finding(Verdict.OK, f"{choice.ready.provider.title} is ready.")


@pack.check("Agents' work")
async def unapplied_work(scene: Scene) -> list[Finding]:
    if scene.services is None:
        return []
    crew = scene.services.get(Crew)
    waiting = [
        one for one in crew.agents.values() if one.work and not one.work.on_disk and crew.works.is_unapplied(one)
    ]
    detail = f"The work of {counted(len(waiting), 'agent')} has waited past agents.keep_days."
    fix = "See `deskhand agent`, then `deskhand agent apply ID` or `deskhand agent discard ID`."
    return [Finding(Verdict.WARN, detail, fix, "unapplied_work", button=PAGE)] if waiting else []
