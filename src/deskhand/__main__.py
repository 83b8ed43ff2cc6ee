"""The `deskhand` command."""

import atexit
import gc
import io
import sys


def main() -> int:
    words = sys.argv[1:]
    # Clients start the relay often and wait for it, so it does not pay for importing the rest of the command.
    if words == ["mcp"]:
        from deskhand import relay

        return relay.run({})

    if len(words) == 2 and words[0] == "hook" and words[1].replace("-", "_").isidentifier() and words[1][0] != "-":
        from deskhand import hook_relay

        return hook_relay.run(words[1])
    if words == ["--version"]:
        from deskhand import __version__

        sys.stdout.write(__version__ + "\n")
        return 0

    # Importing makes many objects and no garbage. Searching them for some, then and at the exit, is time lost.
    gc.disable()
    from deskhand.cli.app import run

    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A locale's own encoding cannot hold every name.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    return run(words)


if __name__ == "__main__":
    sys.exit(main())
