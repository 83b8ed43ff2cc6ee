"""The editor's one window and its tabs."""

from typing import Any, Literal

from pydantic import Field

from deskhand.base.errors import Conflict, Invalid, NotFound, Retry
from deskhand.base.text import printable
from deskhand.gate.arguments import Arguments, Result
from deskhand.gate.call import Call
from deskhand.gate.effect import Effect
from deskhand.packs.documents.pack import pack
from deskhand.packs.documents.records import Document
from deskhand.packs.documents.service import DocumentService, file_name, require_free
from deskhand.packs.documents.tabs import Tab
from deskhand.packs.documents.tools import target
from deskhand.packs.documents.tools.target import Aliased, Target, needed

WINDOW = "main"


class SessionArguments(Arguments):
    action: Literal["get_state"] = "get_state"


class State(Result):
    windows: list[dict[str, Any]]
    capabilities: dict[str, bool]


@pack.tool(effect=Effect.READ, keywords="editor open documents tabs markdown focused")
def session(call: Call, args: SessionArguments) -> State:
    """List the documents that are open in the editor, and say which has the focus."""
    service = call.service(DocumentService)
    service.catch_up()
    focused = service.tabs.focused()
    tabs = [
        {"id": tab.id, "title": tab.document.title, "focused": bool(focused and tab.id == focused.id)}
        | {"dirty": tab.document.dirty, "revision": tab.document.revision, "kind": tab.document.kind}
        | ({"filePath": target.shown(tab.document)} if tab.document.path else {})
        for tab in service.tabs.all()
        if target.may_see(call.path_policy, tab.document.path)
    ]
    capabilities = {
        "editor": service.tabs.attended,
        "actionlint": call.services.find_program("actionlint") is not None,
        "journal": service.document_store.fault is None,
    }
    return State(windows=[{"label": WINDOW, "focused": True, "tabs": tabs}], capabilities=capabilities)


class WorkspaceArguments(Target):
    action: Literal["new", "open", "open_workspace", "save", "save_as", "close", "switch_tab", "focus_window"]
    file_path: str | None = Field(default=None, alias="filePath")
    """The file to open, or the new place for save_as."""
    folder_path: str | None = Field(default=None, alias="folderPath")
    kind: Literal["markdown", "yaml-workflow"] = "markdown"
    window_label: str | None = Field(default=None, alias="windowLabel")
    force: bool = False
    """Close a tab with unsaved text, which then stays only in the history."""


class Done(Aliased):
    tab_id: str | None = Field(default=None, serialization_alias="tabId")
    file_path: str | None = Field(default=None, serialization_alias="filePath")
    folder_path: str | None = Field(default=None, serialization_alias="folderPath")
    revision: str | None = None
    focused: bool | None = None
    saved: bool | None = None
    closed: bool | None = None
    reason: str | None = None
    transaction_id: str | None = None
    note: str | None = None

    @classmethod
    def of(cls, document: Document, tab: Tab | None, **more: Any) -> "Done":
        return cls(tab_id=tab.id if tab else None, file_path=target.shown(document), revision=document.revision, **more)


@pack.tool(
    effect=Effect.READ,
    may=Effect.CHANGE_FILES | Effect.CHANGE_OWN_DATA,
    prepare=target.by_action(
        new=Effect.CHANGE_OWN_DATA, close=Effect.CHANGE_OWN_DATA, save=Effect.CHANGE_FILES, save_as=Effect.CHANGE_FILES
    ),
    keywords="editor tab markdown document untitled",
)
def workspace(call: Call, args: WorkspaceArguments) -> Done:
    """Open, save, close and switch the editor's tabs. save_as asks the person, and never overwrites."""
    service = call.service(DocumentService)
    if args.window_label not in (None, WINDOW):
        raise NotFound("INVALID_TAB", f"The editor has one window, {WINDOW!r}.")
    match args.action:
        case "new":
            return _show(service, service.untitled(args.kind))
        case "open":
            needed(args.file_path, "filePath", "open")
            with target.holding(call, args) as locked:
                return _show(service, locked.document.id)
        case "switch_tab":
            with target.holding(call, args) as locked:
                if not (done := _show(service, locked.document.id)).focused:
                    raise Conflict("BUSY", "The person is typing in another tab.", retry=Retry.SAFE_RETRY)
                return done
        case "open_workspace":
            # A folder that is not open leaves the person a request. The call itself widens nothing.
            return Done(folder_path=printable(target.folder(call, needed(args.folder_path, "folderPath", args.action))))
        case "focus_window":
            note = "Deskhand raises no window. The editor is the Documents page of `deskhand dashboard`."
            return Done(focused=service.tabs.attended, note=note)
        case "close":
            return _close(call, service, args)
    return _save(call, service, args)


def _show(service: DocumentService, document_id: str) -> Done:
    tab = service.tabs.open(document_id, focus=not service.tabs.busy)
    focused = service.tabs.focused()
    return Done.of(tab.document, tab, focused=bool(focused and focused.id == tab.id))


def _save(call: Call, service: DocumentService, args: WorkspaceArguments) -> Done:
    if args.action == "save":
        with target.holding(call, args, to_change=True) as locked:
            if not locked.document.path:
                raise Invalid("INVALID_PATH", "The document has no file yet. Use save_as.")
            if locked.document.missing:
                target.require_consent_to_create(call, locked.document.path)
            locked.save(target.writer(call))
    else:
        path = call.path_policy.writable(file_name(needed(args.file_path, "filePath", "save_as")))
        with target.holding(call, Target(tabId=args.tab_id)) as locked:
            if path != locked.document.path:
                require_free(path)
            if path != locked.document.path or locked.document.missing:
                target.require_consent_to_create(call, path)
            locked = service.save_as(locked, path, target.writer(call))  # noqa: PLW2901
    tab = service.tabs.of(locked.document.id)
    return Done.of(locked.document, tab, saved=True, transaction_id=locked.transaction and locked.transaction.id)


def _close(call: Call, service: DocumentService, args: WorkspaceArguments) -> Done:
    with service.holding(target.locate(call, args), observe=False) as locked:
        target.require_access(call, locked.document)
        if (tab := service.tabs.of(locked.document.id)) is None:
            raise NotFound("INVALID_TAB", f"{locked.document.title} is not open.")
        if locked.document.dirty:
            locked.observe()
        document = locked.document
        typing = document.typing is not None or (service.tabs.busy and service.tabs.focused() == tab)
        if tab.pinned or typing or (document.dirty and not args.force):
            return Done(closed=False, reason="PINNED" if tab.pinned else "DIVERGENT" if document.divergent else "DIRTY")
        locked.discard()
        service.tabs.close(document.id)
        return Done(closed=True)
