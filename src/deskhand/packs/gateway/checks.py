from deskhand.gate.checks import Button, CheckContext, Finding, Verdict
from deskhand.packs.gateway.pack import pack
from deskhand.packs.gateway.service import Gateway


@pack.check("Other servers")
async def servers(context: CheckContext) -> list[Finding]:
    if context.services is None or not (gateway := context.services.get(Gateway)).servers:
        return []
    page, found = Button("Open servers", page="gateway"), []
    for name, server in gateway.servers.items():
        if fault := gateway.faults.get(name):
            found.append(
                Finding(Verdict.WARN, fault, f"Run `deskhand gateway review {name}`.", "server_failed", button=page)
            )
        elif server.changed:
            detail, fix = f"Tools of {name} have changed, and are held.", f"Run `deskhand gateway review {name}`."
            found.append(Finding(Verdict.WARN, detail, fix, "tools_held", button=page))
    return found or [Finding(Verdict.OK, "None has failed, and no tool is held.")]
