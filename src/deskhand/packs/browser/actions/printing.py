"""The actions `resize` and `save_pdf`."""

import re

from deskhand.base.errors import ToolError
from deskhand.outbound.concealing import Concealer
from deskhand.packs.browser import saving
from deskhand.packs.browser.actions.reactions import Report, Step
from deskhand.packs.browser.driver import TOP
from deskhand.packs.browser.reading import pdfs, screenshots
from deskhand.targeting.outcomes import ActionOutcome

# What a printed page holds and does not draw. Chromium leaves these uncompressed.
_UNDRAWN = re.compile(rb"/(?:URI|Title|Alt) (\((?:[^\\()]|\\.)*+\)|<FEFF(?:[0-9A-F]{4})*+>)", re.DOTALL)


async def resize(step: Step) -> Report:
    visit, action = step.visit, step.action
    now = await visit.look(TOP, "view")
    width, height = action.width or now["width"], action.height or now["height"]
    await visit.page.resize(width, height)
    await visit.look(TOP, "change", ms=50)
    now = await visit.look(TOP, "view")
    fits = (now["width"], now["height"]) == (width, height)
    return step.report(
        ActionOutcome.CONFIRMED if fits else ActionOutcome.UNCONFIRMED, value=f"{now['width']} by {now['height']}"
    )


async def save_pdf(step: Step) -> Report:
    """The page as it prints, or the PDF that the tab has opened."""
    visit, call = step.visit, step.visit.call
    if opened := await pdfs.opened(visit):
        name, data = opened
    else:
        async with screenshots.veiled(visit):
            name, data = f"{visit.tab.title or 'page'}.pdf", await visit.page.printed()
        data = await call.in_thread(_without_secrets, data, call.services.saved_secrets.all)
    if not data.lstrip().startswith(b"%PDF"):
        raise ToolError("not_a_pdf", "The server sent something other than a PDF, so nothing was saved.")
    path = step.action.path[0] if step.action.path else await call.in_thread(saving.free_name, call, name)
    saved = await call.in_thread(saving.save, call, path, data)
    return step.report(ActionOutcome.CONFIRMED, value=saved["path"], data=saved)


def _without_secrets(pdf: bytes, concealer: Concealer) -> bytes:
    """Empties each link, title and description that holds one. No byte moves, so the PDF's index stays right."""

    def emptied(entry: re.Match[bytes]) -> bytes:
        inside = entry[1][1:-1]
        if entry[1].startswith(b"<"):
            text = bytes.fromhex(inside.decode()).decode("utf-16", "replace")
        else:
            text = re.sub(rb"\\([\\()])", rb"\1", inside).decode("latin-1")
        return entry[0].replace(entry[1], b"()".ljust(len(entry[1]))) if any(concealer.found(text)) else entry[0]

    return _UNDRAWN.sub(emptied, pdf) if concealer else pdf
