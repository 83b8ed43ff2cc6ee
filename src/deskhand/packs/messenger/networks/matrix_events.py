"""Matrix's events as messages, and the other way. A server checks little of an event's content, so nothing in it is
taken to have the type that it should.
"""

import html
import json
import re
from collections import Counter
from collections.abc import Container, Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from markdown_it import MarkdownIt

from deskhand.packs.messenger.model import Attachment, Draft, Event, MediaKind, Message, Option, Poll, Upload

T = TypeVar("T")
Json = dict[str, Any]
# Polls are not in the specification yet. These are the names that clients use (MSC3381).
POLL_START, POLL_RESPONSE, POLL_END = (f"org.matrix.msc3381.poll.{part}" for part in ("start", "response", "end"))
TEXT = "org.matrix.msc1767.text"
FORWARDED = ("org.matrix.msc2723.forwarded", "com.famedly.app.forwarded", "m.forwarded")
ENCRYPTED = "m.room.encrypted"
SHOWN = ("m.room.message", ENCRYPTED, "m.sticker", POLL_START)
MEDIA: dict[str, MediaKind] = {"m.image": "photo", "m.audio": "voice", "m.video": "video", "m.file": "file"}


def at(value: Any, kind: type[T], *path: str) -> T:
    """What is at a path, or an empty one of its kind."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is kind else kind()


def moment(event: Json) -> float:
    return min(max(at(event, int, "origin_server_ts") / 1000, 0), 2**35)


def relation(event: Json) -> tuple[str, str]:
    """Its kind, and the event that it is about."""
    relates = at(event, dict, "content", "m.relates_to")
    return at(relates, str, "rel_type"), at(relates, str, "event_id")


def thread(event: Json) -> str | None:
    """The first message of the thread that it is in."""
    kind, root = relation(event)
    return root if kind == "m.thread" and root else None


def is_message(event: Json) -> bool:
    """A deleted one has no content, and an edit or an encrypted reaction or vote is a part of another."""
    part = relation(event)[0] in ("m.replace", "m.annotation", *["m.reference"] * (event.get("type") == ENCRYPTED))
    return event.get("type") in SHOWN and "state_key" not in event and bool(event.get("content")) and not part


def _edited(event: Json) -> Json:
    """The server bundles the latest edit, and only the sender's own counts."""
    edit = at(event, dict, "unsigned", "m.relations", "m.replace")
    return at(edit, dict, "content", "m.new_content") if edit.get("sender") == event["sender"] else {}


def content_of(event: Json) -> Json:
    """As last edited, and without what it answers, which older clients quote."""
    content = {key: value for key, value in (_edited(event) or event["content"]).items() if key != "m.relates_to"}
    if at(event, dict, "content", "m.relates_to", "m.in_reply_to"):
        content["body"] = re.sub(r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n", "", at(content, str, "body"))
        if formatted := at(content, str, "formatted_body"):
            content["formatted_body"] = formatted.rpartition("</mx-reply>")[2]
    return content


def message(
    event: Json, me: str, name: str | None, related: Iterable[Json] = (), moderators: Container[str] = ()
) -> Message:
    """`related` are the reactions, votes and endings that point at it."""
    content, related = content_of(event), sorted(related, key=moment)
    relates = at(event, dict, "content", "m.relates_to")
    reply_to = at(relates, str, "m.in_reply_to", "event_id")
    if relates.get("rel_type") == "m.thread" and (relates.get("is_falling_back") or not reply_to):
        reply_to = at(relates, str, "event_id")
    text, formatted = at(content, str, "body"), at(content, str, "formatted_body")
    attachment = _attachment(event["type"], content)
    hrefs = map(html.unescape, re.findall(r"""href=["']?(https?://[^"'\s>]+)""", formatted, re.IGNORECASE))
    reactions = {(each["sender"], key) for each in related if each["type"] == "m.reaction" and (key := _key(each))}
    return Message(
        id=event["event_id"],
        at=moment(event),
        sender_id=event["sender"],
        sender=name,
        mine=event["sender"] == me or None,
        text="" if attachment and attachment.name == text else text,
        links=[link for link in hrefs if link not in text and not link.startswith("https://matrix.to/#/@")] or None,
        reply_to=reply_to or None,
        thread=thread(event),
        forwarded=any(key in content for key in FORWARDED) or None,
        edited=bool(_edited(event)) or None,
        encrypted=event["type"] == ENCRYPTED or None,
        attachments=[attachment] if attachment else None,
        poll=_poll(event, content, related, moderators) if event["type"] == POLL_START else None,
        reactions=dict(sorted(Counter(key for _, key in reactions).items())) or None,
    )


def _key(reaction: Json) -> str:
    return at(reaction, str, "content", "m.relates_to", "key")[:64]


def _attachment(event_type: str, content: Json) -> Attachment | None:
    if at(content, str, "msgtype") == "m.location":
        return Attachment(type="other", name=at(content, str, "geo_uri") or None)
    kind = "sticker" if event_type == "m.sticker" else MEDIA.get(at(content, str, "msgtype"))
    if kind is None:
        return None
    return Attachment(
        type=kind,
        name=at(content, str, "filename") or at(content, str, "body") or None,
        size=at(content, int, "info", "size") or None,
        seconds=at(content, int, "info", "duration") / 1000 or None,
        source=json.dumps(sealed) if (sealed := at(content, dict, "file")) else at(content, str, "url") or None,
    )


def _poll(event: Json, content: Json, related: list[Json], moderators: Container[str]) -> Poll:
    """Each person's last vote before the poll's author or a moderator closed it counts."""
    start, votes, closed = at(content, dict, POLL_START), {}, False
    most = max(at(start, int, "max_selections"), 1)
    for each in related:
        if each["type"] == POLL_END and (each["sender"] == event["sender"] or each["sender"] in moderators):
            closed = True
            break
        if each["type"] == POLL_RESPONSE:
            votes[each["sender"]] = at(each, list, "content", POLL_RESPONSE, "answers")[:most]
    options = [Option(id=at(each, str, "id"), text=at(each, str, TEXT)) for each in at(start, list, "answers")[:20]]
    for option in options:
        option.votes = sum(option.id in chosen for chosen in votes.values())
    return Poll(question=at(start, str, "question", TEXT), options=options, multiple=most > 1, closed=closed)


def membership(event: Json) -> Event | None:
    """A change of name or picture is a join after a join, and is none."""
    now, before = at(event, str, "content", "membership"), at(event, dict, "unsigned", "prev_content")
    person, was_in = at(event, str, "state_key"), before.get("membership") == "join"
    by = event["sender"] if event["sender"] != person else None
    if event["type"] != "m.room.member" or now == before.get("membership"):
        return None
    kind = {"join": "joined", "invite": "added"}.get(now) or (("removed" if by else "left") if was_in else None)
    name = at(event, str, "content", "displayname") or at(before, str, "displayname") or None
    facts = {"id": event["event_id"], "at": moment(event), "person_id": person, "person": name, "by_id": by}
    return Event.model_validate(facts | {"type": kind}) if kind else None


def written(draft: Draft) -> Json:
    """Clients are not notified of a notice. With `m.mentions` empty, "@room" in the text pings nobody."""
    content: Json = {"msgtype": "m.notice" if draft.silent else "m.text", "body": draft.text, "m.mentions": {}}
    if draft.markdown:
        markdown = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["strikethrough", "table"])
        content |= {"format": "org.matrix.custom.html", "formatted_body": markdown.render(draft.text).strip()}
    if draft.mentions:
        content |= _mentioning(draft.mentions, content)
    if answered := draft.reply_to or draft.thread:
        content["m.relates_to"] = {"m.in_reply_to": {"event_id": answered}}
    if draft.thread:
        content["m.relates_to"] |= {
            "rel_type": "m.thread",
            "event_id": draft.thread,
            "is_falling_back": not draft.reply_to,
        }
    return content


def _mentioning(people: dict[str, str], content: Json) -> Json:
    """Those whom the text does not name are put before it, or they would be notified and not see why."""
    unnamed = {
        user: name for user, name in people.items() if name not in content["body"] and user not in content["body"]
    }
    mentions = {"m.mentions": {"user_ids": list(people)}}
    if not unnamed:
        return mentions
    links = ", ".join(
        f'<a href="https://matrix.to/#/{quote(user)}">{html.escape(name)}</a>' for user, name in unnamed.items()
    )
    rest = content.get("formatted_body") or html.escape(content["body"]).replace("\n", "<br>")
    body = f"{', '.join(unnamed.values())}: {content['body']}"
    return mentions | {"body": body, "format": "org.matrix.custom.html", "formatted_body": f"{links}: {rest}"}


def attached(upload: Upload, draft: Draft) -> Json:
    """All but where the file is."""
    kind = upload.media_type.partition("/")[0]
    is_media = kind in ("image", "audio", "video") and upload.media_type != "image/svg+xml"
    return written(draft) | {
        "msgtype": f"m.{kind}" if is_media else "m.file",
        "body": draft.text or upload.name,
        "filename": upload.name,
        "info": {"mimetype": upload.media_type, "size": len(upload.data)},
    }


def poll_start(poll: Poll) -> Json:
    start = {
        "question": {TEXT: poll.question},
        "kind": "org.matrix.msc3381.poll.disclosed",
        "max_selections": len(poll.options) if poll.multiple else 1,
        "answers": [{"id": option.id, TEXT: option.text} for option in poll.options],
    }
    return {POLL_START: start, TEXT: "\n".join([poll.question, *(f"{o.id}. {o.text}" for o in poll.options)])}
