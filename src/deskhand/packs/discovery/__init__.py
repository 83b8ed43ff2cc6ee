"""Two tools that reach all the others, so that the list a model carries can stay small."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Find and run the tools that are not listed.",
    tools=("tool",),
    is_listed=lambda _: True,
    gpt_actions=("tool_discover", "tool_invoke"),
)
