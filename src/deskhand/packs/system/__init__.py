"""The computer itself and its processes; and Deskhand's own health and updates."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "The computer's state and its processes.",
    modules=("checks", "computer", "control", "data_checks", "updating"),
    tools=("deskhand", "get", "kill", "mac", "process"),
    routes=("at-work", "health", "logs", "restart", "update"),
)
