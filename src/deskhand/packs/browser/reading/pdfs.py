"""The PDF that a tab has opened. A browser's viewer would give it to nobody, so it is downloaded instead."""

import tempfile

from deskhand.gate.loader import Packs
from deskhand.packs.browser.visit import Visit


async def opened(visit: Visit) -> tuple[str, bytes] | None:
    """Its name and its content."""
    if download := visit.page.opened_pdf:
        await visit.page.until(lambda: download.state != "inProgress", visit.load_seconds)
        if download.state == "completed":
            await visit.call.taint(download.source)
            return download.name, await visit.call.in_thread(
                download.path.read_bytes
            ) if download.path else download.data or b""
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
