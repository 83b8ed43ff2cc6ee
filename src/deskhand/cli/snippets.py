"""`deskhand connect-config`."""

import json
import sys
from typing import Annotated, Literal

from cyclopts import Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.cli import config
from deskhand.ops import notes
from deskhand.packs.messenger.switches import Switches
from deskhand.terminal import Json

GPT_ACTIONS = "gpt-actions"


def connect_config(
    *,
    client: Annotated[str, Parameter(help="A client that `connect` knows, or chatgpt, claude.ai or gpt-actions.")],
    endpoint: Annotated[
        Literal["auto", "local", "public"],
        Parameter(help="local and public give an HTTP entry in place of a stdio one."),
    ] = "auto",
    name: Annotated[str, Parameter(help="The server's name in the client.")] = "deskhand",
    auth_env: Annotated[
        str, Parameter(help="The variable in which the client will find its token.")
    ] = "DESKHAND_TOKEN",
    switches: Switches | None = None,
    as_json: Json = False,
) -> None:
    """Print configuration to paste by hand. It never holds a token."""
    from deskhand.ops import public, snippets

    if not auth_env.isidentifier():
        raise Invalid("invalid_arguments", "--auth-env takes the name of a variable, not its value.")
    state, settings, client = terminal.state(), config.settings_file().current(), client.lower()
    outside, flags = public.endpoint(settings), switches.words() if switches else []
    if flags and (endpoint != "auto" or client in (*snippets.HOSTED, GPT_ACTIONS)):
        raise Invalid("invalid_arguments", "The messenger's flags belong to `deskhand mcp`. Over HTTP there are none.")
    if not outside and (endpoint == "public" or client == GPT_ACTIONS):
        raise Invalid("no_public_endpoint", f"There is no public address. {snippets.OPEN_ONE}")
    if endpoint == "local" and client in (*snippets.HOSTED, GPT_ACTIONS):
        raise Invalid("invalid_arguments", f"{client} runs elsewhere, and needs the public address.")
    if outside and client == GPT_ACTIONS:
        text = _actions(outside.base)
    elif client in snippets.HOSTED:
        text = snippets.for_hosted(client, outside, name, may_be_cloudflare=settings.public.mode != "ngrok")
    else:
        port = settings.port or notes.read(state, "ports").get("port")
        if endpoint == "local" and not settings.agent_port:
            raise Invalid("agent_port_off", "The agent port is off. Run `deskhand config set agent_port true` first.")
        if endpoint == "local" and not port:
            raise Invalid(
                "no_port_yet", "The port is picked at the first start. Run `deskhand start`, then this again."
            )
        url = {"auto": None, "local": f"http://127.0.0.1:{port}/mcp", "public": outside.url if outside else None}[
            endpoint
        ]
        text = snippets.for_app(state, client, url, name=name, variable=auth_env, flags=flags)
    sys.stdout.write(json.dumps({"snippet": text}) + "\n" if as_json else text)


def _actions(server: str) -> str:
    from deskhand.gate.catalog import Catalog
    from deskhand.packs import packs
    from deskhand.server.rest import openapi

    tools = Catalog(packs()).available(config.settings_file().current())
    return json.dumps(openapi.actions(tools, server), indent=2) + "\n"
