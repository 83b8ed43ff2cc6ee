"""HTTP to MAX, whose certificates chain to a Russian state authority. It is trusted here, and nowhere else."""

import importlib.util
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2

from deskhand.base.errors import Invalid
from deskhand.outbound import fetch
from deskhand.outbound.guard import Guard
from deskhand.packs.messenger.network import REQUEST_SECONDS, Lost, read_at_most, rejected

REDIRECTS = 3
# MAX refuses a message with this until it has processed its file.
NOT_READY = "attachment.not.ready"


def client() -> httpx2.AsyncClient:
    """This blocks. The authority's certificates are those that the maxapi package ships."""
    trust = ssl.create_default_context()
    if (package := importlib.util.find_spec("maxapi")) and package.origin:
        trust.load_verify_locations(Path(package.origin).with_name("client") / "russiantrustedca.pem")
    return httpx2.AsyncClient(verify=trust, trust_env=False, timeout=REQUEST_SECONDS)


async def download(http: httpx2.AsyncClient, server: str, link: str | None, limit: int) -> bytes:
    """A link in a message leads to the public internet, or to the server itself, and is sent no secret."""
    if not link:
        raise Invalid("no_attachment", "MAX gives no file for that attachment.")
    url, own = fetch.parse_url(link), urlsplit(server).hostname or ""
    try:
        for _ in range(REDIRECTS + 1):
            await Guard(["*"], [own], ()).admit(fetch.host_of(url), url.port or 443)
            async with http.stream("GET", url) as response:
                if response.is_success:
                    return await read_at_most(response.aiter_bytes(), response.headers.get("content-length"), limit)
                if not response.has_redirect_location:
                    break
                url = fetch.parse_url(response.headers["location"], url)
    except httpx2.HTTPError as error:
        raise Lost(f"the download failed ({type(error).__name__})", sent=False) from None
    raise rejected(f"the download ended with {response.status_code}")


async def upload(http: httpx2.AsyncClient, server: str, link: str, **request: Any) -> httpx2.Response:
    """To where the server said. Like a link in a message, that is sent no secret."""
    url = fetch.parse_url(link)
    await Guard(["*"], [urlsplit(server).hostname or ""], ()).admit(fetch.host_of(url), url.port or 443)
    try:
        response = await http.post(url, **request)
    except httpx2.HTTPError as error:
        raise Lost(f"the upload failed ({type(error).__name__})", sent=False) from None
    if not response.is_success:
        raise rejected(f"the upload ended with {response.status_code}")
    return response
