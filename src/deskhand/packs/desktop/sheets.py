"""Writing in a spreadsheet's cell, which takes text only while it is being edited."""

from deskhand.base.errors import Conflict, ToolError
from deskhand.base.text import shorten
from deskhand.host.desktop import ANSWER_SECONDS, Element, Unsupported
from deskhand.packs.desktop.action_context import ActionContext
from deskhand.packs.desktop.view import View
from deskhand.targeting.outcomes import ActionOutcome


def _editor(view: View, cell: Element) -> Element | None:
    """The field that lies over the cell, within the same document."""
    document = next((outer for outer in view.above(view.again(cell) or cell) if outer.role == "document"), None)
    fields = (one for one in document.walk() if one.role == "textbox") if document else ()
    return next((one for one in fields if "readonly" not in one.states), None)


def _holds(cell: Element, text: str) -> bool:
    if not cell.formula:
        return cell.value == text
    shown, wanted = ("".join(one.split()).casefold() for one in (cell.formula, text))
    return wanted == shown


async def move_to(context: ActionContext, cell: Element) -> bool:
    """Whether the sheet's cursor went there. A formula that was cut is whole while it is there."""

    def arrived(view: View) -> Element | None:
        return now if (now := view.again(cell)) and "focused" in now.states else None

    context.poller.wanted.cells.add(cell.name)
    await context.do(context.access.focus(context.app, cell))
    return bool(await context.poller.until(arrived, ANSWER_SECONDS))


async def write(context: ActionContext, cell: Element, text: str, *, clear: bool) -> ActionOutcome:
    poller = context.poller
    if _editor(context.view, cell):
        raise Conflict(
            "cell_being_edited", "A cell of that sheet is being edited. Enter ends that, and Escape drops it."
        )
    poller.wanted.cells.add(cell.name)
    poller.wanted.named_cells_only = True
    try:
        wanted = await _edit(context, cell, text, clear=clear)
        closed = await poller.until(lambda view: view.modal or not _editor(view, cell), ANSWER_SECONDS)
        now = context.view.again(cell)
        if closed and not context.view.modal and now and now.formula.endswith("…") and await move_to(context, now):
            await poller.until(lambda view: _holds(view.again(cell) or cell, wanted))
    finally:
        poller.wanted.named_cells_only = False
        await poller.look()
    now = context.view.again(cell)
    settled = closed and not context.view.modal
    if settled and now and _holds(now, wanted):
        context.value = now.value if now.formula else None
        return ActionOutcome.CONFIRMED
    context.value = shorten(now.value or "", 200) if now else None
    if settled and now and (now.value, now.formula) == (cell.value, cell.formula):
        context.note = "The cell shows what it showed before, which may be that value in the cell's format."
        return ActionOutcome.UNCONFIRMED
    context.note = (
        "The app asks about it." if context.view.modal else "The cell shows it in its own way. Check `value`."
    )
    return ActionOutcome.PAGE_REACTED


async def _edit(context: ActionContext, cell: Element, text: str, *, clear: bool) -> str:
    """Gives what was entered."""
    poller, window = context.poller, context.view.window_of(cell)
    arrived, context.pointed = await move_to(context, cell), True
    if not arrived:
        raise Conflict("value_not_set", f"The cursor did not go to {cell.name}. It may be hidden, merged or protected.")
    await context.key(window, "F2")
    await poller.until(lambda view: view.modal or _editor(view, cell), ANSWER_SECONDS)
    if not (editor := _editor(context.view, cell)):
        raise Conflict("value_not_set", f"{cell.name} did not open for editing. It may be protected.")
    try:
        if len(next(context.view.above(editor)).children) > 1 or "\n" in text:
            raise Unsupported("A cell of several lines is not written. Use key, with ctrl+Enter between the lines.")
        wanted = text if clear else (editor.value or "") + text
        await context.key(window, " ")  # An edit in which no key was pressed is dropped.
        await poller.until(lambda view: (view.again(editor) or editor).value != editor.value, ANSWER_SECONDS)
        await context.do(context.access.set_text(context.app, editor, wanted))
    except ToolError:
        await context.key(window, "Escape")
        raise
    await context.key(window, "Enter")
    return wanted
