"""Mail: finding and reading messages, and saving a draft. Nothing is ever sent."""

import os
from email.utils import parseaddr
from urllib.parse import quote, unquote

from deskhand.base.errors import Invalid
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
from deskhand.workspace import descriptors

adapter = Adapter("Mail", "com.apple.mail", "mail")
SHARED = ("inbox", "drafts", "sent")
DRAFTS = {"account": "", "mailbox": "drafts"}
MESSAGES_SCANNED, DRAFTS_SCANNED = 300, 100


def _facts(message: Item, place: Item) -> Item:
    """Mail's own number means something only inside one mailbox."""
    item_id = "/".join(quote(str(part), safe="") for part in (place["account"], place["mailbox"], message["id"]))
    rest = {name: value for name, value in message.items() if name not in ("id", "text")}
    return {"item_id": item_id} | rest | {"date": message["date"] and moments.shown(message["date"])}


def _located(item_id: str) -> Item:
    parts = list(map(unquote, item_id.split("/")))
    if len(parts) != 3 or not parts[2].isdecimal() or not (parts[0] or parts[1] in SHARED):
        raise Invalid("invalid_arguments", "`item_id` must be one that find_messages gave.")
    return {"place": {"account": parts[0], "mailbox": parts[1]}, "id": int(parts[2])}


@adapter.action(takes="query exact sender mailbox account limit")
async def find_messages(visit: Visit, order: AppArguments) -> Answer:
    place = {"account": "", "mailbox": (order.mailbox or "inbox").lower()}
    if order.account or place["mailbox"] not in SHARED:
        place = {"account": (await _account(visit, order.account))["name"], "mailbox": order.mailbox or "INBOX"}
    await visit.call.taint("Mail")
    limit = MESSAGES_SCANNED if order.exact else order.limit + 1
    found = await visit.ask(
        "find", place=place, title=order.query, sender=order.sender, scan=MESSAGES_SCANNED, limit=limit
    )
    items = [_facts(one, place) for one in found["items"] if not order.exact or matches(order, one["title"])]
    partly = found["scanned"] == MESSAGES_SCANNED < found["total"]
    note = f"Only the newest {MESSAGES_SCANNED} of {found['total']} messages were looked at." if partly else None
    return listed(items, order, note=note)


@adapter.action(needs="item_id")
async def read_message(visit: Visit, order: AppArguments) -> Answer:
    located = _located(order.item_id or "")
    await visit.call.taint("Mail")
    message = await visit.ask("get", **located)
    text = truncate(message["text"] or "", visit.call.max_unpaged_bytes - 4096)
    return answer(**_facts(message, located["place"]), text=text, truncated=text != (message["text"] or "") or None)


@adapter.action(needs="item_id")
async def open_message(visit: Visit, order: AppArguments) -> Answer:
    await visit.ask("open", **_located(order.item_id or ""))
    return opened(item_id=order.item_id)


async def _account(visit: Visit, named: str | None) -> Item:
    """By its name or one of its addresses, which then comes first."""
    accounts = [account for account in await visit.ask("accounts") if account["enabled"]]
    for account in accounts if named else ():
        if own := [address for address in account["addresses"] if address.casefold() == (named or "").casefold()]:
            return dict(account, addresses=own)
    if named:
        return one_named(accounts, named, "account")
    if len(accounts) != 1:
        choices = [{"account": account["name"], "addresses": account["addresses"]} for account in accounts]
        raise Invalid(
            "account_required", f"Mail has {len(accounts)} accounts. Name one as `account`.", candidates=choices
        )
    return dict(accounts[0])


@adapter.action(needs="title", takes="body to cc account sender attachments")
async def create_draft(visit: Visit, order: AppArguments) -> Answer:
    def is_it(draft: Item) -> bool:
        people = all(
            {one.casefold() for one in draft[name]} == {one.casefold() for one in getattr(order, name)}
            for name in ("to", "cc")
        )
        own = parseaddr(draft["sender"])[1].casefold() == sender.casefold()
        files = sorted(draft["attachments"]) == sorted(map(os.path.basename, paths))
        return (
            people
            and own
            and files
            and same_text(draft["title"], order.title)
            and any(same_text(draft["text"], text) for text in texts)
        )

    async def read_back(_: None = None) -> Item | None:
        found = await visit.ask("find", place=DRAFTS, title=(order.title or "").strip(), scan=DRAFTS_SCANNED, limit=10)
        drafts = [await visit.ask("get", place=DRAFTS, id=heading["id"]) for heading in found["items"]]
        return next(filter(is_it, drafts), None)

    paths = [visit.call.path_policy.readable(path) for path in order.attachments]
    for path in paths:  # Mail would zip a folder, with whatever is hidden inside it.
        descriptors.open_file(path).close()
    if not (addresses := (await _account(visit, order.sender or order.account))["addresses"]):
        raise Invalid("account_required", "That account has no address. Name another as `account`.")
    sender = addresses[0]
    texts = [
        f"{order.body or ''} {signature}" for signature in ("", *await visit.ask("signatures"))
    ]  # Mail may add one.
    if existing := await read_back():
        return answer(**written(_facts(existing, DRAFTS), existing=True), sent=False)
    given = {"title": order.title, "body": order.body or "", "to": order.to, "cc": order.cc}
    made = await visit.write("draft", read_back, sender=sender, attachments=paths, **given)
    note = (
        "Mail may show a scripted body as a quotation. The person should look before sending." if order.body else None
    )
    return answer(**written(_facts(made, DRAFTS) | {"note": note}), sent=False)
