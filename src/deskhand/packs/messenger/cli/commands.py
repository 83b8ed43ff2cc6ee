"""`deskhand messenger`: each tool as a command, through the same service and the same guards."""

import base64
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from deskhand import terminal
from deskhand.base.errors import Retry, ToolError
from deskhand.packs.messenger import manifest
from deskhand.packs.messenger.cli import device, login, output
from deskhand.packs.messenger.cli.login import Common
from deskhand.terminal import Verbatim, control_once_started

# A group's id on MAX starts with a hyphen.
Chat = Annotated[str, Parameter(allow_leading_hyphen=True, help="Its id, or its name or a part of it.")]
AnyChat = Annotated[str | None, Parameter(allow_leading_hyphen=True, help="Only this chat.")]
Since = Annotated[str | None, Parameter(name=("--since", "--since-time"), help="A span such as 2h, or a date.")]
Count = int | None
PLAIN = Common()


def _commands() -> App:
    app = App("messenger", manifest.commands["messenger"], default_command=status)
    for command in (status, login.commands(), login.logout, inbox, review, log, skill):
        app.command(command)
    for about_the_device in device.COMMANDS:
        app.command(about_the_device)
    groups: dict[tuple[str, str], dict[str, Any]] = {
        ("account", "Show or change your profile."): {"show": account_show, "update": account_update},
        ("chats", "List, join, leave and moderate chats."): {
            "list": chats_list,
            "show": chats_show,
            "members": chats_members,
            "events": chats_events,
            "mark-read": chats_mark_read,
            "moderate": chats_moderate,
            "join": chats_join,
            "leave": chats_leave,
            "create": chats_create,
            "admins": chats_admins,
        },
        ("contacts", "List and change contacts."): {
            "list": contacts_list,
            "rename": contacts_rename,
            **{verb: _on_contact(verb) for verb in ("show", "add", "remove", "block", "unblock")},
        },
        ("messages", "Read, search, send and change messages."): {
            "list": messages_list,
            "search": messages_search,
            "context": messages_context,
            "transcribe": _on_message("messages_transcribe", "Transcribe a voice note, on this computer."),
            "download": messages_download,
            "send": messages_send,
            "send-file": messages_send_file,
            "scheduled": messages_scheduled,
            "unschedule": messages_unschedule,
            "edit": messages_edit,
            "forward": messages_forward,
            "pin": messages_pin,
            "unpin": _on_message("messages_unpin", "Unpin a message."),
            "delete": messages_delete,
        },
        ("polls", "Start polls and vote."): {
            "create": polls_create,
            "vote": polls_vote,
            "close": _on_message("polls_close", "Close a poll of yours."),
        },
        ("reactions", "React to messages."): {
            "add": reactions_add,
            "remove": _on_message("reactions_remove", "Take your reaction back."),
        },
        ("rules", "A chat's moderation rules."): {"show": rules_show, "add": rules_add, "remove": rules_remove},
    }
    for (name, about), members in groups.items():
        app.command(group := App(name, about))
        for verb, member in members.items():
            group.command(member, name=verb)
    return app


def _show(common: Common, result: Any) -> int:
    if common.as_json:
        terminal.emit(result)
    else:
        output.show(result)
    return 1 if isinstance(result, dict) and result.get("ok") is False else 0


def _call(common: Common, tool: str, /, **arguments: Any) -> int:
    def send() -> Any:
        body = {"profile": common.name, "tool": f"messenger_{tool}", "arguments": arguments}
        return control_once_started().send("POST", "messenger", "call", **body)

    try:
        return _show(common, send())
    except ToolError as error:
        asked = error.details.get("approval_id") if error.retry is Retry.WAIT_FOR_USER else None
        if not (asked and terminal.interactive() and not common.as_json):
            if not common.as_json:
                error.message += output.candidates(error.details.get("candidates", []))
            raise
    for item in control_once_started().get("approvals"):
        if item["approval_id"] == asked:
            terminal.say((item["reason"], "yellow"), "\n\n", item["summary"], "\n")
    control_once_started().send("POST", "approvals", asked, "approve" if terminal.confirm("Go ahead?") else "deny")
    return _show(common, send())


def status(*, common: Common = PLAIN) -> int:
    """Show the profile's login and limits. It does not connect."""
    return _call(common, "status")


def inbox(*, since: Since = None, transcribe: bool = False, page: Count = None, common: Common = PLAIN) -> int:
    """Show what is unread, and leave it so."""
    return _call(common, "inbox", since=since, transcribe=transcribe, page=page)


def review(
    *,
    since: Since = None,
    chat: AnyChat = None,
    unanswered_after_hours: float | None = None,
    transcribe: bool = False,
    page: Count = None,
    common: Common = PLAIN,
) -> int:
    """Show the last three days' messages, yours too, or only the questions that nobody has answered."""
    only = {"chat": chat, "unanswered_after_hours": unanswered_after_hours}
    return _call(common, "review", since=since, transcribe=transcribe, page=page, **only)


def log(*, limit: Count = None, common: Common = PLAIN) -> None:
    """Show what was sent, changed or refused, newest first."""
    entries = control_once_started().get("messenger", "log", profile=common.name, limit=limit)
    if common.as_json:
        terminal.emit(entries)
    else:
        output.log(entries)


def skill() -> None:
    """Print the instructions for agents."""
    print((Path(__file__).parents[1] / "SKILL.md").read_text("utf-8"), end="")


def account_show(*, common: Common = PLAIN) -> int:
    """Show who is logged in."""
    return _call(common, "account_show")


def account_update(*, name: str | None = None, description: str | None = None, common: Common = PLAIN) -> int:
    """Change your name or description."""
    return _call(common, "account_update", name=name, description=description)


def chats_list(
    query: str | None = None,
    /,
    *,
    kind: Annotated[Literal["direct", "group", "channel"] | None, Parameter(name="--type")] = None,
    unread: bool = False,
    limit: Count = None,
    page: Count = None,
    common: Common = PLAIN,
) -> int:
    """List chats, the most recently active first."""
    return _call(common, "chats_list", query=query, type=kind, unread=unread, limit=limit, page=page)


def chats_show(chat: Chat, /, *, common: Common = PLAIN) -> int:
    """Show one chat."""
    return _call(common, "chats_show", chat=chat)


def chats_members(chat: Chat, /, *, page: Count = None, common: Common = PLAIN) -> int:
    """List a chat's members."""
    return _call(common, "chats_members", chat=chat, page=page)


def chats_events(chat: Chat, /, *, since: Since = None, page: Count = None, common: Common = PLAIN) -> int:
    """Show who came and went in the last week."""
    return _call(common, "chats_events", chat=chat, since=since, page=page)


def chats_mark_read(chat: Chat, /, *, message: str | None = None, common: Common = PLAIN) -> int:
    """Mark a chat as read."""
    return _call(common, "chats_mark_read", chat=chat, message=message)


def chats_moderate(chat: Chat, /, *, since: Since = None, dry_run: bool = False, common: Common = PLAIN) -> int:
    """Apply a chat's rules to the last day's messages."""
    return _call(common, "chats_check", chat=chat, since=since, dry_run=dry_run)


def chats_join(link: str, /, *, common: Common = PLAIN) -> int:
    """Join a group or channel."""
    return _call(common, "chats_join", link=link)


def chats_leave(chat: Chat, /, *, common: Common = PLAIN) -> int:
    """Leave a group or channel."""
    return _call(common, "chats_leave", chat=chat)


def chats_create(title: str, /, *members: str, common: Common = PLAIN) -> int:
    """Create a private group."""
    return _call(common, "chats_create", title=title, members=members)


def chats_admins(change: Literal["add", "remove"], chat: Chat, member: str, /, *, common: Common = PLAIN) -> int:
    """Make a member an admin, or an ordinary member again."""
    return _call(common, f"chats_admins_{change}", chat=chat, member=member)


def contacts_list(
    query: str | None = None, /, *, limit: Count = None, page: Count = None, common: Common = PLAIN
) -> int:
    """List the people with whom you have a direct chat."""
    return _call(common, "contacts_list", query=query, limit=limit, page=page)


def contacts_rename(contact: str, name: str, /, *, common: Common = PLAIN) -> int:
    """Rename a contact, for you alone."""
    return _call(common, "contacts_rename", contact=contact, name=name)


def _on_contact(verb: str) -> Any:
    def command(contact: str, /, *, common: Common = PLAIN) -> int:
        return _call(common, f"contacts_{verb}", contact=contact)

    command.__doc__ = f"{verb.title()} a contact, by id or name."
    return command


def _on_message(tool: str, about: str) -> Any:
    def command(chat: Chat, message: str, /, *, common: Common = PLAIN) -> int:
        return _call(common, tool, chat=chat, message=message)

    command.__doc__ = about
    return command


def messages_list(
    chat: Chat,
    /,
    *,
    before: str | None = None,
    since: Since = None,
    transcribe: bool = False,
    limit: Count = None,
    page: Count = None,
    common: Common = PLAIN,
) -> int:
    """Show a chat's latest messages, and leave them unread."""
    paging = {"before": before, "since": since, "limit": limit, "page": page}
    return _call(common, "messages_list", chat=chat, transcribe=transcribe, **paging)


def messages_search(
    *words: str,
    server: Annotated[bool, Parameter(help="Search all that the server holds, on Matrix.")] = False,
    chat: AnyChat = None,
    since: Since = None,
    limit: Count = None,
    page: Count = None,
    common: Common = PLAIN,
) -> int:
    """Search what has been read on this computer. It works offline."""
    return _call(
        common,
        "history_search" if server else "messages_search",
        query=" ".join(words),
        chat=chat,
        since=since,
        limit=limit,
        page=page,
    )


def messages_context(
    chat: Chat, message: str, /, *, before: Count = None, after: Count = None, common: Common = PLAIN
) -> int:
    """Show a message, with those around it."""
    return _call(common, "messages_context", chat=chat, message=message, before=before, after=after)


def messages_download(chat: Chat, message: str, file: Path, /, *, index: Count = None, common: Common = PLAIN) -> int:
    """Save a message's attachment as a new file."""
    fetched = control_once_started().send(
        "POST", "messenger", "download", profile=common.name, chat=chat, message=message, index=index
    )
    with file.open("xb") as output:
        size = output.write(base64.b64decode(fetched["data"]))
    return _show(common, {"ok": True, "path": str(file.absolute()), "size": size})


def messages_send(
    chat: Chat,
    text: Verbatim,
    /,
    *,
    reply_to: str | None = None,
    thread: Annotated[str | None, Parameter(help="A message's id: start its thread, or go on in it.")] = None,
    mention: Annotated[
        list[str] | None, Parameter(json_list=False, help="A member to notify. Repeat it for more.")
    ] = None,
    markdown: bool = False,
    silent: bool = False,
    at: Annotated[str | None, Parameter(name=("--at", "--at-time"), help="Later: 30m, 2h, 1d or a local time.")] = None,
    common: Common = PLAIN,
) -> int:
    """Send a message."""
    manner = {"reply_to": reply_to, "markdown": markdown, "silent": silent, "at": at}
    return _call(common, "messages_send", chat=chat, text=text, thread=thread, mentions=mention, **manner)


def messages_send_file(
    chat: Chat,
    file: Path,
    /,
    *,
    caption: str | None = None,
    reply_to: str | None = None,
    thread: str | None = None,
    common: Common = PLAIN,
) -> int:
    """Send a file from a workspace."""
    manner = {"caption": caption, "reply_to": reply_to, "thread": thread}
    return _call(common, "messages_send_file", chat=chat, path=str(file.absolute()), **manner)


def messages_scheduled(chat: AnyChat = None, /, *, page: Count = None, common: Common = PLAIN) -> int:
    """List the messages that wait to be sent, and those that failed."""
    return _call(common, "messages_scheduled", chat=chat, page=page)


def messages_unschedule(message: str, /, *, common: Common = PLAIN) -> int:
    """Cancel a message that Deskhand is holding, or dismiss one that failed."""
    return _show(common, control_once_started().send("POST", "messenger", "unschedule", id=message))


def messages_edit(
    chat: Chat, message: str, text: Verbatim, /, *, markdown: bool = False, common: Common = PLAIN
) -> int:
    """Replace the text of a message of yours."""
    return _call(common, "messages_edit", chat=chat, message=message, text=text, markdown=markdown)


def messages_forward(chat: Chat, message: str, to: Chat, /, *, silent: bool = False, common: Common = PLAIN) -> int:
    """Forward a message to another chat."""
    return _call(common, "messages_forward", chat=chat, message=message, to=to, silent=silent)


def messages_pin(chat: Chat, message: str, /, *, notify: bool = False, common: Common = PLAIN) -> int:
    """Pin a message."""
    return _call(common, "messages_pin", chat=chat, message=message, notify=notify)


def messages_delete(chat: Chat, /, *messages: str, for_everyone: bool = False, common: Common = PLAIN) -> int:
    """Delete up to ten messages, for you alone or for everyone."""
    return _call(common, "messages_retract" if for_everyone else "messages_delete", chat=chat, messages=messages)


def polls_create(chat: Chat, question: str, /, *options: str, multiple: bool = False, common: Common = PLAIN) -> int:
    """Start a poll."""
    return _call(common, "polls_create", chat=chat, question=question, options=options, multiple=multiple)


def polls_vote(chat: Chat, message: str, /, *options: str, common: Common = PLAIN) -> int:
    """Vote. With no option, take your vote back."""
    return _call(common, "polls_vote", chat=chat, message=message, options=options)


def reactions_add(chat: Chat, message: str, emoji: str, /, *, common: Common = PLAIN) -> int:
    """React to a message."""
    return _call(common, "reactions_add", chat=chat, message=message, emoji=emoji)


def rules_show(chat: Chat, /, *, common: Common = PLAIN) -> int:
    """Show a chat's rules."""
    return _call(common, "chats_rules", chat=chat)


def rules_add(
    chat: Chat,
    match: Literal["words", "links", "forwards", "flood", "senders"],
    /,
    *values: str,
    action: Literal["delete", "remove"] = "delete",
    consent: Literal["ask", "allow", "deny"] = "ask",
    common: Common = PLAIN,
) -> int:
    """Add a rule.

    Parameters
    ----------
    values:
        The words or phrases; the domains that may be linked; the most messages a minute; or the senders' ids or names.
    action:
        delete (the default) deletes the message. remove also removes its sender.
    consent:
        ask (the default) asks you first, allow does not, and deny only reports.
    """
    rule = {"match": match, "values": values, "action": action, "consent": consent}
    return _show(
        common, control_once_started().send("POST", "messenger", "rules", profile=common.name, chat=chat, **rule)
    )


def rules_remove(chat: Chat, rule: int, /, *, common: Common = PLAIN) -> int:
    """Remove a rule, by its id."""
    return _show(
        common, control_once_started().send("DELETE", "messenger", "rules", profile=common.name, chat=chat, id=rule)
    )


messenger = _commands()
