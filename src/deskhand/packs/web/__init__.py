"""HTTP requests and web search. What they read marks the session."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Fetch pages and call HTTP APIs on allowed hosts; search the web.",
    modules=("request", "search"),
    tools=("http", "web"),
    is_on=lambda facts: any(dict(facts.settings.web).values()),
    gpt_actions=("http_request",),
)
