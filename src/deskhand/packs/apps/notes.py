"""Notes: finding, reading and creating. A note is never rewritten, since that would drop its attachments."""

import html

from deskhand.base.errors import Unavailable
from deskhand.base.text import truncate
from deskhand.packs.apps import moments
from deskhand.packs.apps.adapter import (
    Adapter,
    Answer,
    Item,
    Visit,
    answer,
    listed,
    matches,
    one_named,
    opened,
    same_text,
    written,
)
from deskhand.packs.apps.arguments import AppArguments

adapter = Adapter("Notes", "com.apple.Notes", "notes")
# Only its name marks the bin. Scripts see the English one in some languages, and each note's folder is given anyway.
BINS = frozenset(
    {
        *("Recently Deleted", "Zuletzt gelöscht", "Suppressions récentes", "Supprimées récemment", "Eliminadas"),
        *("Eliminado recientemente", "Eliminate di recente", "Recent verwijderd", "Nylig slettet", "Senast raderade"),
        *("Ostatnio usunięte", "Недавно удаленные", "最近削除した項目", "最近删除", "最近刪除", "최근 삭제된 항목"),
    }
)


def _facts(note: Item) -> Item:
    facts = {name: note[name] for name in ("item_id", "title", "folder")} | {"locked": note["locked"] or None}
    return facts | {"modified": moments.shown(note["modified"]), "deleted": note["folder"] in BINS or None}


async def _folder(visit: Visit, order: AppArguments) -> Item:
    """Folders' names are in the person's language, so the usual one is asked for and never named."""
    known = await visit.ask("folders")
    folders: list[Item] = known["all"]
    if order.account or not order.folder:
        accounts = [{"name": name} for name in {folder["account"] for folder in folders}]
        account = one_named(accounts, order.account or known["account"], "account")["name"]
        folders = [folder for folder in folders if folder["account"] == account]
    if order.folder:
        return one_named(folders, order.folder, "folder, with `account`")
    return next((folder for folder in folders if folder["usual"]), folders[0])


@adapter.action(takes="query exact folder account limit")
async def find_notes(visit: Visit, order: AppArguments) -> Answer:
    folder = (await _folder(visit, order))["id"] if order.folder or order.account else None
    once = {note["item_id"]: note for note in await visit.ask("find", folder=folder, query=order.query)}
    kept = [note for note in once.values() if order.folder or note["folder"] not in BINS]
    found = [note for note in kept if not order.exact or matches(order, note["title"])]
    return listed([_facts(note) for note in sorted(found, key=lambda note: note["modified"], reverse=True)], order)


@adapter.action(needs="item_id")
async def read_note(visit: Visit, order: AppArguments) -> Answer:
    note = await visit.ask("get", id=order.item_id)
    if note["locked"] and not note["text"]:
        raise Unavailable("note_locked", "That note is locked. The person can unlock it in Notes; open_note shows it.")
    text = truncate(note["text"] or "", visit.call.max_unpaged_bytes - 2048)
    return answer(**_facts(note), text=text, truncated=text != (note["text"] or "") or None)


@adapter.action(needs="item_id")
async def open_note(visit: Visit, order: AppArguments) -> Answer:
    note = await visit.ask("get", id=order.item_id)
    await visit.ask("open", id=order.item_id)
    return opened(**_facts(note))


@adapter.action(needs="title", takes="body folder account")
async def create_note(visit: Visit, order: AppArguments) -> Answer:
    async def read_back(item_id: str) -> Item | None:
        return found if same_text((found := await visit.ask("get", id=item_id))["text"], text) else None

    text, folder = f"{order.title}\n{order.body or ''}", await _folder(visit, order)
    for heading in await visit.ask("find", folder=folder["id"], query=(order.title or "").strip()):
        if existing := await read_back(heading["item_id"]):
            return answer(**written(_facts(existing), existing=True))
    # A note's title is its first line.
    title, *lines = (html.escape(line).replace("  ", " &nbsp;") or "<br>" for line in text.splitlines())
    body = "".join([f"<div><h1>{title}</h1></div>", *(f"<div>{line}</div>" for line in lines)])
    made = await visit.write("create", read_back, folder=folder["id"], html=body)
    return answer(**written(_facts(made)), account=folder["account"])
