"""A catalog's list of packages. Its minisign signature covers each package's name, version and SHA-256."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.widget import NAME, VERSION, Level

LISTING, SIGNATURE = "catalog.json", "catalog.json.minisig"


class Package(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: Annotated[str, Field(pattern=f"^{NAME}$")]
    version: Annotated[str, Field(pattern=f"^{VERSION}$")]
    title: Annotated[str, Field(min_length=1, max_length=60)]
    summary: Annotated[str, Field(max_length=300)]
    level: Level
    file: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Listing(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1] = 1
    serial: int = 0
    """Grows with each change, so that an old list cannot be passed off as the current one."""
    widgets: Annotated[list[Package], Field(max_length=2000)] = []


def untrusted(message: str) -> Refused:
    return Refused("package_untrusted", message, retry=Retry.NEVER_RETRY)


def public_key(text: str) -> str:
    """The key itself, from its line or from the whole of a minisign.pub file."""
    from deskhand.base import minisign

    try:
        minisign.public_key(line := (text.split() or [""])[-1])
        return line
    except ValueError:
        raise Invalid(
            "invalid_key", "That is not a minisign public key, which is one line that begins with RW."
        ) from None


def verified(data: bytes, signature: bytes, key: str) -> Listing:
    from deskhand.base import minisign

    try:
        minisign.verify(data, signature, key)
    except ValueError:
        raise untrusted(f"{LISTING} was not signed with this catalog's key, or was changed afterwards.") from None
    try:
        return Listing.model_validate_json(data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise untrusted(f"{LISTING} has a fault at {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
