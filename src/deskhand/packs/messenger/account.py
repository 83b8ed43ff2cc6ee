"""Tools that change contacts, groups and the profile. No flag opens them: `account_tools` does."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from deskhand.base.errors import Invalid, Refused, Retry
from deskhand.gate.arguments import Arguments
from deskhand.gate.call import Call
from deskhand.packs.messenger import guards, names
from deskhand.packs.messenger.access import Need, View
from deskhand.packs.messenger.chats import OnePerson
from deskhand.packs.messenger.listing import InChat, Name
from deskhand.packs.messenger.model import Chat
from deskhand.packs.messenger.mutations import Mutation, acts
from deskhand.packs.messenger.pack import login_of
from deskhand.packs.messenger.service import Visit


def _need(group: Literal["contacts", "groups", "profile"], ability: str | None = None) -> Need:
    return Need(None, (group,), ability, account_tools=group)


CONTACTS, BLOCKING = _need("contacts", "set_contact"), _need("contacts", "block")
GROUPS = _need("groups")


@acts(CONTACTS, "save")
async def messenger_contacts_add(call: Call, visit: Visit, args: OnePerson) -> Mutation:
    """Add someone to the contacts."""
    person = await visit.person(args.contact)
    return Mutation(f"Add {person.label} to your contacts.", lambda it: it.set_contact(person, kept=True), weight=0)


@acts(CONTACTS, "forget")
async def messenger_contacts_remove(call: Call, visit: Visit, args: OnePerson) -> Mutation:
    """Remove someone from the contacts."""
    person = await visit.person(args.contact)
    return Mutation(
        f"Remove {person.label} from your contacts.", lambda it: it.set_contact(person, kept=False), weight=0
    )


class Rename(OnePerson):
    name: Name


@acts(_need("contacts", "rename_contact"), "nickname")
async def messenger_contacts_rename(call: Call, visit: Visit, args: Rename) -> Mutation:
    """Keep someone in the contacts under a name that only the person sees."""
    person = await visit.person(args.contact)

    async def check(visit: Visit) -> bool:
        return (now := await visit.network.person(person.id)) is not None and now.name == args.name

    summary = f"Rename your contact {person.label} to: {args.name}"
    return Mutation(summary, lambda it: it.rename_contact(person, args.name), said=(args.name,), weight=0, check=check)


@acts(BLOCKING, "ignore ban spam")
async def messenger_contacts_block(call: Call, visit: Visit, args: OnePerson) -> Mutation:
    """Block someone."""
    person = await visit.person(args.contact)
    return Mutation(f"Block {person.label}.", lambda it: it.block(person, blocked=True), weight=0)


@acts(BLOCKING, "unignore")
async def messenger_contacts_unblock(call: Call, visit: Visit, args: OnePerson) -> Mutation:
    """Unblock someone."""
    person = await visit.person(args.contact)
    return Mutation(f"Unblock {person.label}.", lambda it: it.block(person, blocked=False), weight=0)


async def _group(visit: Visit, typed: str) -> Chat:
    if (chat := await visit.chat(typed)).type == "direct":
        raise Invalid("not_a_group", f"{chat.label} is a direct chat, not a group or channel.")
    return chat


class Join(Arguments):
    link: Name
    """An invitation link. On Matrix, also a room's alias or id."""


@acts(_need("groups", "join"), "group channel invitation subscribe enter")
async def messenger_chats_join(call: Call, visit: Visit, args: Join) -> Mutation:
    """Join a group or channel."""
    link = args.link.strip()
    return Mutation(f"Join {link}", lambda it: it.join(link), said=(link,), weight=0, makes="chat")


@acts(GROUPS, "group channel quit unsubscribe exit")
async def messenger_chats_leave(call: Call, visit: Visit, args: InChat) -> Mutation:
    """Leave a group or channel."""
    chat = await _group(visit, args.chat)

    async def check(visit: Visit) -> bool:
        return all(other.id != chat.id for other in await visit.chats())

    return Mutation(f"Leave {chat.label}.", lambda it: it.leave(chat), chat, weight=0, check=check)


class NewGroup(Arguments):
    title: Name
    members: Annotated[list[Name], Field(max_length=50)] = []  # noqa: RUF012
    """Ids, or the names of people with whom there is a direct chat."""


@acts(_need("groups", "create_group"), "new group room invite")
async def messenger_chats_create(call: Call, visit: Visit, args: NewGroup) -> Mutation:
    """Create a private group, with members."""
    people = list({person.id: person for typed in args.members if (person := await visit.person(typed))}.values())
    view = View.of(call.settings)
    # A title is a message to those who are invited, so each must be someone who may be written to.
    for person in people if view.recipients else ():
        if person.chat_id is None:
            message = f"{person.label} has no direct chat in {view.key_of('recipients')}, and so cannot be invited."
            raise Refused("recipient_not_allowed", message)
        guards.require_recipient(view, await visit.chat(person.chat_id), await visit.chats())
    invited = f" with {', '.join(person.label for person in people)}" if people else ""
    return Mutation(
        f"Create a group{invited}, named: {args.title}",
        lambda it: it.create_group(args.title, people),
        said=(args.title,),
        weight=len(people),
        makes="chat",
    )


class Admin(InChat):
    member: Name
    """Their id or name."""


async def _set_admin(visit: Visit, args: Admin, *, admin: bool) -> Mutation:
    chat = await _group(visit, args.chat)
    person = names.resolve(args.member, await visit.members(chat, args.member.strip()), "member", whole_words=True)
    if person.role == "owner":
        raise Invalid("is_owner", f"{person.label} owns that chat, and that is not changed here.")

    async def check(visit: Visit) -> bool:
        return any(each.id == person.id and each.is_admin == admin for each in await visit.members(chat, person.id))

    summary = f"In {chat.label}, make {person.label} {'an admin' if admin else 'an ordinary member'}."
    return Mutation(summary, lambda it: it.set_admin(chat, person, admin=admin), chat, weight=0, check=check)


@acts(GROUPS, "promote moderator")
async def messenger_chats_admins_add(call: Call, visit: Visit, args: Admin) -> Mutation:
    """Make a member an admin, who can pin and delete messages and remove members."""
    return await _set_admin(visit, args, admin=True)


@acts(GROUPS, "demote moderator")
async def messenger_chats_admins_remove(call: Call, visit: Visit, args: Admin) -> Mutation:
    """Make an admin an ordinary member."""
    return await _set_admin(visit, args, admin=False)


class Update(Arguments):
    name: Name | None = None
    description: Annotated[str, Field(max_length=400)] | None = None

    @model_validator(mode="after")
    def _changes(self) -> Self:
        if self.name is None and self.description is None:
            raise ValueError("Give `name`, `description` or both")
        return self


@acts(_need("profile", "update_account"), "display name bio about")
async def messenger_account_update(call: Call, visit: Visit, args: Update) -> Mutation:
    """Change the person's name or description."""
    if args.description is not None and not (kind := login_of(call).kind).descriptions:
        raise Invalid("not_supported", f"{kind.title} has no descriptions.", retry=Retry.FIX_ARGUMENTS)
    changes = {what: value for what, value in vars(args).items() if value is not None}

    async def check(visit: Visit) -> bool:
        now = await visit.network.person(visit.network.me.id)
        return all((getattr(now, what, None) or "").split() == value.split() for what, value in changes.items())

    return Mutation(
        "Change your profile.\n" + "".join(f"\n{what.title()}: {value}" for what, value in changes.items()),
        lambda it: it.update_account(args.name, args.description),
        said=tuple(changes.values()),
        weight=0,
        check=check,
    )
