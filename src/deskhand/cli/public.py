"""The public endpoint's flags and its credential."""

import getpass
import sys
from typing import Annotated, Literal

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import Invalid
from deskhand.cli import config
from deskhand.terminal import Json

Mode = Annotated[
    Literal["none", "ngrok", "cloudflare", "custom"] | None,
    Parameter(help="Set how clients elsewhere reach Deskhand."),
]
Url = Annotated[str | None, Parameter(help="Set the public address, such as https://desk.example.com/mcp.")]
Ngrok = Annotated[bool, Parameter(help="The same as --public-mode ngrok.")]
LocalOnly = Annotated[bool, Parameter(help="Do not try or judge the public endpoint.")]


def choose(mode: str | None, url: str | None, ngrok: bool) -> None:
    """Save what the flags say, unless the endpoint could not open with it."""
    from deskhand.ops import public

    if ngrok and mode not in (None, "ngrok"):
        raise Invalid("invalid_arguments", f"--ngrok and --public-mode {mode} disagree.")
    file, mode = config.settings_file(), "ngrok" if ngrok else mode
    changes = {key: value for key, value in (("public.url", url), ("public.mode", mode)) if value is not None}
    if not changes:
        return
    if url and (mode or file.current().public.mode) == "ngrok" and file.current().public.ngrok_domain:
        changes["public.ngrok_domain"] = ""  # Or it would overrule the address just given.
    if url and not mode and file.current().public.mode == "none":
        raise Invalid("invalid_arguments", "--public-url needs --public-mode ngrok, cloudflare or custom.")
    public.tunnel_command(file.changed(changes), terminal.state(), 0)
    for key, value in changes.items():
        file.set(key, value)


def save(*, as_json: Json = False) -> None:
    """Save the tunnel's token, read from standard input, in a file that you alone can read."""
    from deskhand.ops import public

    if sys.stdin.isatty():
        pasted = getpass.getpass("Tunnel token (it is not shown): ")
    else:
        pasted = sys.stdin.buffer.read(16384).decode("utf-8-sig", "replace")
    public.save_token(terminal.state(), pasted)
    terminal.report({"ok": True}, "The tunnel token is saved.", as_json)


def remove(*, as_json: Json = False) -> None:
    """Delete the saved token. A tunnel that uses it stops."""
    from deskhand.ops import public

    public.token_file(terminal.state()).unlink(missing_ok=True)
    terminal.report({"ok": True}, "No tunnel token is saved.", as_json)


def status(*, as_json: Json = False) -> None:
    """Say whether a token is saved. It is never shown."""
    from deskhand.ops import public

    saved = public.token_file(terminal.state()).exists()
    terminal.report({"saved": saved}, f"{'A' if saved else 'No'} tunnel token is saved.", as_json)


def commands() -> App:
    cloudflare = App("cloudflare", "The token of a Cloudflare tunnel.")
    for command in (save, status, remove):
        cloudflare.command(command)
    (credential := App("credential", "Credentials for the public endpoint.")).command(cloudflare)
    return credential
