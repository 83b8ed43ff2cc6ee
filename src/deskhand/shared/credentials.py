"""What an agent gives a site to sign in with, for the browser and for `http_request`."""

from typing import Annotated

from pydantic import Field

from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.outbound.concealing import REFERENCE


class Auth(Arguments):
    username: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00-\x1f]*$")]
    password: Annotated[str, Field(max_length=8192)] = ""
    """Such as {{secret:NAME}}."""


async def filled(call: Call, text: str, url: str) -> str:
    """With the saved secrets that it names, which must all be for that address."""
    if not (names := REFERENCE.findall(text)):
        return text
    services = call.services
    whole = await call.in_thread(services.saved_secrets.filled, text, url, list(services.runner.served))
    services.activity.security(
        "secret_used", call.client, call.session.id, f"{', '.join(names)} on {url.split('/')[2]}"
    )
    return whole
