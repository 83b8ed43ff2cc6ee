"""Other MCP servers, set up once for all clients. Their tools pass the gate, and a local one's writes can be undone."""

from deskhand.base.manifest import Facts, Manifest


def _has_servers(facts: Facts) -> bool:
    return facts.has_rows("gateway_servers")


manifest = Manifest(
    __name__,
    "The tools of the person's other MCP servers, each named SERVER__tool.",
    modules=("checks", "control"),
    routes=("gateway",),
    settings=(".settings:GatewaySettings",),
    commands={"gateway": "Other MCP servers, shared by all clients, with limits and undo."},
    uninstall=".giving_back:uninstall",
    is_on=_has_servers,
    is_in_use=_has_servers,
)
