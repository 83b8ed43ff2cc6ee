"""Commands and background jobs: confined under `standard`, and undoable in every profile."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Run commands and background jobs; what they do to files can be undone.",
    modules=("checks", "commands", "control", "job_tools"),
    tools=("delete", "get", "list", "run", "send", "start", "stop", "wait"),
    routes=("jobs",),
    settings=(".settings:JobSettings",),
    is_on=lambda facts: facts.settings.shell.enabled and facts.settings.profile != "read_only",
    is_listed=lambda _: True,
    is_in_use=lambda facts: facts.settings.shell.enabled or facts.has_rows("jobs"),
    has_work=lambda facts: facts.has_rows("jobs"),
    gpt_actions=("run_command", "start_background_job", "get_job_output", "stop_job"),
)
