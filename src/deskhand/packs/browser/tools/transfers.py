"""Files that come out of the browser: screenshots and downloads. Each is saved as a change that can be undone."""

import asyncio

from deskhand.base.errors import Conflict
from deskhand.gate.arguments import Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.packs.browser import saving
from deskhand.packs.browser.actions.arguments import InBrowser, InTab, Seconds
from deskhand.packs.browser.browsers import Browsers
from deskhand.packs.browser.driver import Download
from deskhand.packs.browser.pack import needs_sites, pack
from deskhand.packs.browser.reading import screenshots
from deskhand.packs.browser.visit import visiting
from deskhand.targeting.target import Words


class Screenshot(InTab):
    path: str | None = None
    """Also save it there."""
    return_base64: bool = True
    """Give the image in the reply."""
    full_page: bool = False


class Await(InBrowser):
    filename_contains: Words | None = None
    path: str | None = None
    """Where to save it. By default, in the workspace's downloads folder."""
    timeout_s: Seconds | None = None
    started_after_epoch_ms: float | None = None


class Saved(Result):
    ok: bool = True
    tab_handle: str | None = None
    filename: str | None = None
    path: str | None = None
    bytes: int | None = None
    transaction_id: str | None = None
    undoable: bool | None = None
    timed_out: bool | None = None
    note: str | None = None


async def _prepare_screenshot(call: Call, args: Screenshot) -> Intent:
    if not args.path:
        return Intent(Effect.READ, "Take a screenshot of a tab")
    return Intent(Effect.CHANGE_FILES, f"Save a screenshot as {call.path_policy.writable(args.path)}")


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_FILES,
    prepare=_prepare_screenshot,
    needs=needs_sites,
    keywords="image capture picture web page",
)
async def browser_screenshot(call: Call, args: Screenshot) -> Saved:
    """An image of a tab, taken in the background."""
    kind = "png" if args.path and not args.path.lower().endswith((".jpg", ".jpeg")) else "jpeg"
    async with visiting(call, await args.tab(call)) as visit:
        image, note = await screenshots.take(visit, "full_page" if args.full_page else "viewport", kind=kind)
    saved = Saved(tab_handle=visit.tab.handle, note=note, image=image if args.return_base64 or not args.path else None)
    if args.path:
        return saved.model_copy(update=await call.in_thread(saving.save, call, args.path, image.data))
    return saved


@pack.tool(effect=Effect.CHANGE_FILES, needs=needs_sites, keywords="save file export collect")
async def browser_wait_for_download(call: Call, args: Await) -> Saved:
    """Wait for a download that an action began, and save it in the workspace."""
    browsers = call.service(Browsers)

    def wanted() -> list[Download]:
        personal = [tab.page for tab in browsers.tabs.values() if tab.page and tab.browser.personal]
        return [
            one
            for one in (*browsers.own.downloads, *(one for page in personal for one in page.downloads))
            if not one.claimed
            and (args.filename_contains or "").lower() in one.name.lower()
            and one.at * 1000 >= (args.started_after_epoch_ms or 0)
        ]

    async def finished() -> None:
        with call.services.events.listen() as listener:
            while not ((found := wanted()) and found[-1].state != "inProgress"):
                # The person's browser tells its tab, and not this service, how a download is going.
                await asyncio.wait([waiting := asyncio.ensure_future(listener.next())], timeout=0.25)
                waiting.cancel()

    if not await call.wait(
        finished(), call.time_left if args.timeout_s is None else args.timeout_s, "Waiting for a download"
    ):
        return Saved(ok=False, timed_out=True, note="It is still arriving." if wanted() else "No download has begun.")
    download = wanted()[-1]
    if download.state != "completed":
        download.claimed = True
        raise Conflict(
            "download_failed", f"The download of {download.name} was cancelled, broke off, or was over 256 MiB."
        )
    saved = Saved(filename=download.name)
    if download.path or download.data:
        await call.taint(download.source)
        data = await call.in_thread(download.path.read_bytes) if download.path else download.data or b""
        path = args.path or await call.in_thread(saving.free_name, call, download.name)
        saved = saved.model_copy(update=await call.in_thread(saving.save, call, path, data))
        if download.path:
            download.path.unlink()
        for tab in browsers.tabs.values():
            if (
                tab.page
                and tab.page.opened_pdf
                and tab.page.opened_pdf.path == download.path
                and tab.page.opened_pdf.name == download.name
            ):
                tab.page.opened_pdf = None
    else:
        saved.note = "It is among the person's own downloads, which Deskhand leaves alone."
    download.claimed = True
    return saved
