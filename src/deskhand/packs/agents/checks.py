from deskhand.base.errors import ToolError
from deskhand.base.text import counted
from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.packs.agents.pack import pack
from deskhand.packs.agents.providers import registry
from deskhand.packs.agents.service import AgentService
from deskhand.packs.agents.settings import AgentSettings

PAGE = Button("Open", page="agents")


@pack.check("Delegated agents")
async def default_agent(context: CheckContext) -> Finding:
    """A provider's program is run only if the person has chosen it."""
    chosen = context.settings.of(AgentSettings)
    if not (chosen.provider and context.services):
        installed = [one.title for one in registry.providers(chosen).values() if context.find_program(one.program)]
        if not installed:
            return Finding(Verdict.OFF, "No provider is installed: Codex, Claude Code or OpenCode.")
        return Finding(Verdict.OK, f"Installed: {', '.join(installed)}.")
    try:
        choice = await context.services.get(AgentService).registry.choose(None, None, None)
    except ToolError as error:
        return Finding(
            Verdict.FAIL, error.message, "Or choose another: `deskhand agent default NAME`.", error.code, button=PAGE
        )
    return Finding(Verdict.OK, f"{choice.ready.provider.title} is ready.")


@pack.check("Agents' work")
async def unapplied_work(context: CheckContext) -> list[Finding]:
    if context.services is None:
        return []
    service = context.services.get(AgentService)
    waiting = [
        one
        for one in service.agents.values()
        if one.work and not one.work.on_disk and service.checkouts.is_unapplied(one)
    ]
    detail = f"The work of {counted(len(waiting), 'agent')} has waited past agents.keep_days."
    fix = "See `deskhand agent`, then `deskhand agent apply ID` or `deskhand agent discard ID`."
    return [Finding(Verdict.WARN, detail, fix, "unapplied_work", button=PAGE)] if waiting else []
