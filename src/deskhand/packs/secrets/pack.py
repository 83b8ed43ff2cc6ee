from typing import Any

from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.gate.pack import Pack
from deskhand.packs.secrets import manifest

pack = Pack.of(manifest)


class Names(Result):
    secrets: list[dict[str, Any]]


@pack.tool(effect=Effect.READ, keywords="password login credentials token totp one-time code keychain")
def secret_list(call: Call, args: Arguments) -> Names:
    """The saved secrets and their sites. Write {{secret:NAME}} in a page's field, in `auth` or in a header."""
    saved = call.services.saved_secrets.listed()
    return Names(secrets=[{key: one[key] for key in ("name", "hosts", "totp")} for one in saved])
