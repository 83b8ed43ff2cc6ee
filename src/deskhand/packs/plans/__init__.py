"""Several calls in one, with conditions and safe recovery; and plans kept as recipes."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Run several steps in one call, with conditions and waits, and keep them as recipes.",
    modules=("control", "plan_tool", "recipe_tool"),
    tools=("computer", "recipe"),
    routes=("links", "recipes"),
    is_in_use=lambda facts: facts.has_rows("recipes"),
    commands={"recipe": "Run the plans that agents have saved."},
)
