"""What Claude Desktop runs when Deskhand is installed as its extension."""

from deskhand import relay
from deskhand.cli import config


def main(folders: list[str]) -> int:
    """The folders chosen at installation count only while there are none, so one that the person removes stays out."""
    if not config.settings_file().current().workspaces:
        for folder in folders:
            config.settings_file().add("workspaces", config.folder(folder))
    return relay.run({})
