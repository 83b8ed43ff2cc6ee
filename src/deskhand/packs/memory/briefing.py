"""What the server's instructions say of the person's memories."""

from deskhand.base.settings import Settings
from deskhand.base.text import truncate, visible
from deskhand.gate.services import Services
from deskhand.packs.memory.settings import MemorySettings
from deskhand.packs.memory.store import Memories

SHOWN, EACH_BYTES, BUDGET_BYTES = 5, 240, 700
WHEN = "Use memory_search when a task touches their preferences, people or projects, and before you ask them."


def briefing(services: Services, settings: Settings) -> str:
    """Only for a client that could search for them itself. This blocks."""
    if services.catalog.closed(services.catalog.resolve("memory_search"), settings):
        return ""
    with services.get(Memories).current() as index:
        count = index.count()
        important = index.most_important(SHOWN) if settings.of(MemorySettings).in_instructions else []
    lines, room = [], BUDGET_BYTES
    for row in important:
        text = visible(" ".join(services.secrets.mask(row["content"]).split()))
        # Half of a rule can mean its opposite, so a cut one says where the rest is.
        line = f"- {text}" if (cut := truncate(text, EACH_BYTES)) == text else f"- {cut}… (memory_get {row['id']})"
        if (room := room - len(line.encode()) - 1) < 0:
            break
        lines.append(line)
    kept = "1 memory is" if count == 1 else f"{count:,} memories are"
    intro = f"{kept} saved about the person. {WHEN}" + " The most important:" * bool(lines)
    return "\n".join([intro, *lines]) if count else ""
