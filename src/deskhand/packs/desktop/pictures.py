"""Pictures of one window, or of the whole screen."""

import asyncio
import io
from typing import TYPE_CHECKING

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry
from deskhand.base.settings import Profile
from deskhand.gate.arguments import Image, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent
from deskhand.host.desktop import Element
from deskhand.packs.desktop.desktop import Desktop, InApp
from deskhand.packs.desktop.pack import pack
from deskhand.packs.desktop.view import NO_WINDOW, View
from deskhand.shared import app_rules
from deskhand.targeting.matching import candidate

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

LONGEST_SIDE = 2000


class Pictured(Result):
    width: int | None = None
    height: int | None = None
    coordinates: str | None = None


def only_window(view: View) -> Element:
    """The window that keys, coordinates and pictures mean when no element says which."""
    windows = [window for window in view.windows if window.role != "menubar"]
    if view.modal:
        return view.window_of(view.modal)
    if len(windows) == 1:
        return windows[0]
    if view.has_only_menus:
        raise NotFound("no_window", NO_WINDOW)
    raise Conflict(
        "ambiguous_window",
        f"{view.app.name} has {len(windows)} windows. Give the element_id of one as `window_handle`.",
        retry=Retry.FIX_ARGUMENTS,
        candidates=[candidate(node) for node in map(view.node, windows) if node],
    )


async def add_window(call: Call, view: View, result: Pictured) -> None:
    picture = await asyncio.to_thread(call.service(Desktop).screen.picture, view.app, only_window(view))
    await asyncio.to_thread(_add, picture, "the window", result)


def _add(picture: "Picture", of: str, result: Pictured) -> None:
    width = picture.width
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(data := io.BytesIO(), "PNG", compress_level=3)
    result.image, result.width, result.height = Image(data.getvalue(), "image/png"), *picture.size
    scale = "" if picture.width == width else f", times {width / picture.width:.4g}"
    result.coordinates = f"x and y are this picture's pixels from the top left corner of {of}{scale}."


class Screenshot(InApp):
    path: str | None = None
    """Also save it, as PNG."""
    window: bool = False
    """Implied by `app`."""


class Shot(Pictured):
    path: str | None = None
    transaction_id: str | None = None
    undoable: bool | None = None


def _is_whole(args: Screenshot) -> bool:
    return not (args.window or args.app or args.app_handle or args.target_bundle_id or args.window_handle)


async def _what(call: Call, args: Screenshot) -> Intent:
    if args.path and not args.path.lower().endswith(".png"):
        raise Invalid("invalid_arguments", "`path` must end in .png.")
    effect = Effect.CHANGE_FILES if args.path else Effect.READ
    saved = f", saved as {call.path_policy.writable(args.path)}" if args.path else ""
    if not _is_whole(args):
        return Intent(effect, f"A picture of {(await call.service(Desktop).find(call, args)).name}{saved}")
    reason = "" if call.settings.profile is Profile.TRUSTED else "It shows every app, not only those in desktop.apps."
    return Intent(effect, f"A picture of the whole screen{saved}", must_ask=reason)


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_FILES,
    prepare=_what,
    needs=app_rules.switched_off,
    keywords="capture screen picture image window see",
)
async def screenshot(call: Call, args: Screenshot) -> Shot:
    """A picture of an `app`'s window, even a covered one. With no app it is the whole screen, which asks first."""
    desktop, result = call.service(Desktop), Shot()
    if _is_whole(args):
        await asyncio.to_thread(lambda: _add(desktop.screen.whole(), "the screen", result))
    else:
        await add_window(call, await View.of(call, await desktop.find(call, args), args), result)
    if args.path and result.image:
        await call.in_thread(_save, call, call.path_policy.writable(args.path), result.image.data, result)
    return result


def _save(call: Call, path: str, data: bytes, result: Shot) -> None:
    with call.transaction([path]) as change:
        change.plan.write(path, data)
    result.path = call.path_policy.shown(path)
    if transaction := change.transaction:
        result.transaction_id, result.undoable = transaction.id, not transaction.irreversible
