"""Documents: plain files that the person and agents write together, with history, review, comments and coherence.

The `service` finds a document and hands it out `locked`, which is the only way to change one. `tools` is the agents'
way in, and `control` with `page` the person's.
"""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Write Markdown with the person: sections, their selection and comments, stale sources; patch GitHub workflows.",
    modules=("checks", "control", "tools"),
    tools=("coherence", "comments", "document", "selection", "session", "workflow", "workspace"),
    routes=("coherence", "document-comments", "documents"),
    settings=(".settings:DocumentSettings",),
    is_in_use=lambda facts: facts.has_rows("documents"),
    has_work=lambda facts: facts.has_rows("documents"),
)
