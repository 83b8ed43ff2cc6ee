"""What the tools share: naming a document, the right to it, and making an edit."""

import contextlib
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from pydantic import ConfigDict, Field

from deskhand.base.errors import Invalid, NotFound
from deskhand.base.text import printable
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect, Intent, NeedsConsent
from deskhand.packs.documents import dependencies, threads
from deskhand.packs.documents.locked import LockedDocument
from deskhand.packs.documents.records import Cause, Document, Writer
from deskhand.packs.documents.service import DocumentService, file_name
from deskhand.packs.documents.settings import DocumentSettings
from deskhand.workspace import descriptors
from deskhand.workspace.policy import PathPolicy

T = TypeVar("T")


class Target(Arguments):
    tab_id: str | None = Field(default=None, alias="tabId")
    """Defaults to the focused tab."""
    file_path: str | None = Field(default=None, alias="filePath")
    """In place of tabId. The file need not be open."""


class EditTarget(Target):
    expected_revision: str | None = None
    addresses: list[str] = Field(default_factory=list, max_length=64)
    """Comments that this edit answers. They are marked addressed."""


class Aliased(Result):
    model_config = ConfigDict(serialize_by_alias=True)


class Edited(Aliased):
    revision: str
    applied: bool = True
    durable: bool = True
    saved: bool
    unchanged: bool | None = None
    tab_id: str | None = Field(default=None, serialization_alias="tabId")
    transaction_id: str | None = None
    undoable: bool | None = None
    addressed: list[str] | None = None
    note: str | None = None


def by_action(**effects: Effect) -> Callable[[Call, Any], Awaitable[Intent]]:
    """For a tool whose actions only read, apart from these."""

    async def prepare(call: Call, args: Any) -> Intent:
        return Intent(effects.get(args.action, Effect.READ), f"{call.name} {args.action}")

    return prepare


def needed(value: T | None, name: str, action: str) -> T:
    if value is None:
        raise Invalid("invalid_arguments", f"`{name}` is required for {action}.")
    return value


def writer(call: Call) -> Writer:
    return Writer(call.name, call.client, call.session.id, call.request.caller.label)


def shown(document: Document) -> str | None:
    return document.path and printable(document.path)


def may_see(path_policy: PathPolicy, path: str | None) -> bool:
    return not path or not (
        path_policy.conceals(path) or (path_policy.confined and path_policy.workspace_of(path) is None)
    )


def require_access(call: Call, document: Document, *, to_change: bool = False) -> None:
    """An id grants nothing: the limits may have narrowed since the tab was opened."""
    if document.path:
        call.path_policy.require_inside(document.path)
        if to_change:
            call.path_policy.require_unguarded(document.path)


def folder(call: Call, named: str) -> str:
    if not os.path.isdir(path := call.path_policy.readable(named)):
        raise Invalid("INVALID_PATH", f"{printable(path)} is not a folder.")
    return path


def require_consent_to_create(call: Call, path: str) -> None:
    if call.settings.of(DocumentSettings).ask_to_save_as:
        why = "It creates a file, and documents.ask_to_save_as is on."
        if (
            intent := Intent(Effect.CHANGE_FILES, f"Save a document as {printable(path)}", must_ask=why)
        ) not in call.cleared:
            raise NeedsConsent(intent)


def locate(call: Call, args: Target, *, to_change: bool = False, new: bool = False, codec: str | None = None) -> str:
    """The document's id. With `new`, a file that is not there yet may be named."""
    service = call.service(DocumentService)
    if args.file_path is None:
        service.follow_renames([(tab := service.tabs.get(args.tab_id)).document])
        return tab.document.id
    path = file_name(args.file_path)
    try:
        path = call.path_policy.writable(path) if to_change else call.path_policy.readable(path)
        if new and descriptors.status(path) is None:
            require_consent_to_create(call, path)
        elif to_change:
            call.path_policy.require_existing(path)
        found = service.at(path, new=new, codec=codec)
    except (NotFound, Invalid) as error:
        error.code = "INVALID_PATH" if error.code in ("not_found", "not_a_file", "invalid_path") else error.code
        raise
    if args.tab_id and service.tabs.get(args.tab_id).document.id != found:
        raise Invalid("INVALID_TAB", "`tabId` and `filePath` name different documents. Give one of them.")
    return found


@contextlib.contextmanager
def holding(
    call: Call,
    args: Target,
    *,
    to_change: bool = False,
    new: bool = False,
    codec: str | None = None,
    any_revision: bool = False,
) -> Iterator[LockedDocument]:
    document_id = locate(call, args, to_change=to_change, new=new, codec=codec)
    with call.service(DocumentService).holding(document_id, observe=False) as locked:
        require_access(call, locked.document, to_change=to_change)
        locked.observe(codec)
        if not (new and args.file_path):
            locked.require_present()
        if isinstance(args, EditTarget) and not any_revision:
            locked.require_revision(args.expected_revision)
        yield locked


def edit(
    call: Call,
    locked: LockedDocument,
    args: EditTarget,
    text: str,
    cause: Cause,
    *,
    save: bool = True,
    whole: bool = False,
) -> Edited:
    service, by = call.service(DocumentService), writer(call)
    content, addressed = locked.content.holding(text), threads.answerable(locked, args.addresses)
    if save and locked.document.path and locked.document.missing:
        require_consent_to_create(call, locked.document.path)
    if not save and not service.tabs.of(locked.document.id):
        service.tabs.require_room()
    read = {} if cause is Cause.TRANSFORM else service.sources.get(by.session) or {}
    sources = [revision for source, revision in read.items() if source != locked.document.id]
    # An edit that changes nothing and rests on nothing new must not retire the edges that there are.
    entry = (
        dependencies.written(locked, content, by.client, sources, whole=whole)
        if sources or text != locked.text
        else None
    )

    def also(db: sqlite3.Connection) -> None:
        for thread_id in addressed:
            threads.become(db, thread_id, by, threads.State.ADDRESSED)
        if entry:
            entry(db)

    call.checkpoint()
    version = locked.edit(content, cause, by, save=save, also=also)
    if read:
        service.sources.put(by.session, {})
    document, transaction = locked.document, locked.transaction
    return Edited(
        revision=document.revision,
        saved=bool(document.path) and not document.dirty,
        unchanged=version is None or None,
        tab_id=service.tabs.open(document.id, focus=False).id if document.dirty else None,
        transaction_id=transaction.id if transaction else None,
        undoable=not transaction.irreversible if transaction else None,
        addressed=addressed or None,
    )
