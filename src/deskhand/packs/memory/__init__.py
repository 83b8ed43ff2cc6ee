"""Long memory: Markdown day files that the person may edit, and an index that follows them."""

from deskhand.base.manifest import Facts, Manifest


def _is_in_use(facts: Facts) -> bool:
    return bool(facts.settings.value("memory.folder")) or (facts.state.folder / "memory").is_dir()


manifest = Manifest(
    __name__,
    "Remember facts between conversations, and find them again.",
    modules=("checks", "control", "tools"),
    tools=("memory",),
    routes=("memory",),
    settings=(".settings:MemorySettings",),
    is_listed=lambda _: True,
    is_in_use=_is_in_use,
    has_instructions=_is_in_use,
    has_work=lambda facts: bool(facts.settings.value("memory.keep_days")),
    gpt_actions=("memory_search", "memory_get"),
)
