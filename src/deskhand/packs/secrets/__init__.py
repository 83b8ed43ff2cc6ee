"""The person's commands for saved secrets, and their names for agents. The browser and `http_request` fill them in."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Passwords and one-time codes that the person has saved for sites, to use as {{secret:NAME}}.",
    tools=("secret",),
    commands={"secret": "Save passwords that agents can use on one site and never see."},
    is_on=lambda facts: bool(facts.state.read("secrets")),
)
