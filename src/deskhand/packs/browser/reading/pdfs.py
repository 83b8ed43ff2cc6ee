"""The PDF that a tab has opened. Deskhand's own browser downloads one, and the person's shows it in a viewer."""

import base64
import tempfile
from urllib.parse import unquote, urlsplit

from deskhand.gate.loader import Packs
from deskhand.packs.browser.driver import TOP
from deskhand.packs.browser.visit import Visit


async def opened(visit: Visit) -> tuple[str, bytes] | None:
    """Its name and its content."""
    page = visit.page
    if download := page.opened_pdf:
        await page.until(lambda: download.state != "inProgress", visit.load_seconds)
        if download.state == "completed" and download.path:
            await visit.call.taint(download.source)
            return download.name, await visit.call.in_thread(download.path.read_bytes)
    elif (await visit.look(TOP, "view")).get("pdf") and (data := (await visit.look(TOP, "ownBytes")).get("bytes")):
        name = unquote(urlsplit(visit.tab.url).path.rpartition("/")[2]).removesuffix(".pdf") or "document"
        return f"{name}.pdf", base64.b64decode(data)
    return None


async def text_of(visit: Visit, data: bytes) -> str:
    services = visit.call.services
    await services.get(Packs).where(lambda manifest: manifest.reads_documents)

    def read() -> str:
        with tempfile.TemporaryFile() as file:
            file.write(data)
            file.seek(0)
            return (services.read_document(file, "opened.pdf") or ("",))[0]

    return services.saved_secrets.all.text(await visit.call.in_thread(read))
