"""The messenger: read freely, and write only as the person allows.

A `network` is one protocol with a back end for each service. The `service` has a `connection` for each profile, and
keeps what is read in a `local_copy`. `access` decides which tools a client has. Every change is one of the `mutations`,
which pass the `guards` and go into the `send_log`. The `paired_chat` mirrors the inbox, and no tool reaches it.
"""

from deskhand.base.manifest import Facts, Manifest

UNSENT = "draft IS NOT NULL AND status IN ('failed', 'unknown')"


def unsent(facts: Facts) -> list[str]:
    query = f"SELECT count(*) FROM messenger_log WHERE {UNSENT}"
    count = facts.has_rows("messenger_log") and facts.database.rows(query)[0][0]
    return [f"Scheduled messages that failed: {count}. See `deskhand messenger messages scheduled`."] * bool(count)


def _may_write(facts: Facts) -> bool:
    """Its writing tools are listed where they are open, and none is without a login."""
    return facts.state.flag("messenger.json")


manifest = Manifest(
    __name__,
    "Read and search the person's chats on Matrix or MAX, and write there as far as they allow.",
    # Discovery explains the first tool that is closed, and sending is what is most often missed.
    modules=(
        *("chats", "messages", "digests", "writing", "files", "media", "polls", "account", "moderation"),
        *("prompts", "checks", "control", "device_control"),
    ),
    tools=("max", "messenger"),
    routes=("messenger",),
    settings=(".settings:MessengerSettings",),
    commands={"messenger": "Read and write your chats, and set up what agents may do there."},
    has_resources=True,
    troubles=unsent,
    is_listed=_may_write,
    has_work=lambda facts: bool(facts.state.read("messenger")) or facts.has_rows("messenger_log"),
)
