"""Finder, Preview and System Settings, which are only asked what they show, and to show something."""

import os
from urllib.parse import unquote, urlsplit

from deskhand.base.errors import ToolError
from deskhand.packs.apps.adapter import Adapter, Answer, Visit, answer, listed, matches, one_named
from deskhand.packs.apps.arguments import AppArguments
from deskhand.shared import app_rules

finder = Adapter("Finder", "com.apple.finder", "finder")
preview = Adapter("Preview", "com.apple.Preview", "preview")
settings = Adapter("System Settings", "com.apple.systempreferences", "settings")


def _within_reach(visit: Visit, paths: list[str], order: AppArguments) -> Answer:
    items = []
    for path in paths:
        try:
            items.append({"path": visit.call.path_policy.shown(visit.call.path_policy.readable(path, follow=False))})
        except ToolError:
            continue
    return listed(items, order, out_of_reach=len(paths) - len(items) or None)


def _among(path: str, others: list[str]) -> bool | None:
    return any(os.path.exists(other) and os.path.samefile(path, other) for other in others) or None


async def _selected(visit: Visit) -> list[str]:
    return [unquote(urlsplit(url).path).rstrip("/") or "/" for url in await visit.ask("selection")]


@finder.action(takes="limit")
async def selection(visit: Visit, order: AppArguments) -> Answer:
    return _within_reach(visit, await _selected(visit), order)


@finder.action(needs="path")
async def select_file(visit: Visit, order: AppArguments) -> Answer:
    async def read_back(_: None) -> bool | None:
        return _among(path, await _selected(visit))

    await visit.write("select", read_back, path=(path := visit.call.path_policy.readable(order.path or "")))
    return answer(path=visit.call.path_policy.shown(path), outcome="confirmed")


@preview.action(takes="limit")
async def list_documents(visit: Visit, order: AppArguments) -> Answer:
    return _within_reach(visit, list(filter(None, await visit.ask("documents"))), order)


@preview.action(needs="path")
async def open_document(visit: Visit, order: AppArguments) -> Answer:
    async def read_back(_: None) -> bool | None:
        return _among(path, list(filter(None, await visit.ask("documents"))))

    app_rules.viewable_type(path := visit.call.path_policy.readable(order.path or ""))
    await visit.write("open", read_back, path=path)
    return answer(path=visit.call.path_policy.shown(path), outcome="confirmed")


@settings.action(takes="query exact limit")
async def list_panes(visit: Visit, order: AppArguments) -> Answer:
    return listed([pane for pane in await visit.ask("panes") if matches(order, pane["title"], pane["item_id"])], order)


@settings.action(takes="item_id query")
async def open_pane(visit: Visit, order: AppArguments) -> Answer:
    async def read_back(_: None) -> bool | None:
        return await visit.ask("current") == pane["item_id"] or None

    key = "item_id" if order.item_id else "title"
    pane = one_named(await visit.ask("panes"), order.item_id or order.query or "", "pane", key)
    await visit.write("open", read_back, id=pane["item_id"])
    return answer(**pane, outcome="confirmed")
