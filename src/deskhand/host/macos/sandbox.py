import os
import re
from pathlib import Path

from deskhand.base.paths import ancestors
from deskhand.host.sandbox import Confinement

CLOSED = ("/Users", "/Volumes", "/System/Volumes/Data/Users", "/private/tmp", "/private/var/folders")
SHIMS = str(Path(__file__).resolve().with_name("shims"))
# Order decides only among rules for the same operation, and a named one beats a wildcard. So all name the same ones.
_READ = "file-read-data file-read-xattr"
# Each {} is the name of a parameter, so no path is ever part of the profile's text.
RULES = (
    ("closed", f'(deny {_READ} file-write* (subpath (param "{{0}}")))'),
    ("writable", f'(allow {_READ} file-write* (subpath (param "{{0}}")))'),
    ("readable", f'(allow {_READ} (subpath (param "{{0}}"))) (deny file-write* (subpath (param "{{0}}")))'),
    ("pinned", '(deny file-write-unlink (literal (param "{0}")))'),
)
# Bun lists each folder above the one that it starts in.
LIST = '(allow file-read-data (literal (param "{0}")))'
MASK = f'(deny {_READ} file-read-metadata file-write* (subpath (param "{{0}}")))'
MASK_MATCHING = f'(deny {_READ} (regex (param "{{0}}")))'
SOCKETS = (
    '(allow network-bind network-inbound (local unix-socket (subpath (param "{0}"))))'
    ' (allow network-outbound (remote unix-socket (subpath (param "{0}"))))'
)
# Apple's git, make and python3 look here for the real ones. Programs outside run what it names, so it is only read.
XCRUN_CACHE = f'(allow {_READ} (regex #"^/private/var/folders/[^/]+/[^/]+/T/xcrun_db$"))'
FILL_XCRUN_CACHE = "xcode-select -p && for tool in git make python3 cc clang swift; do xcrun --find $tool; done"
# These ignore TMPDIR, or keep their cache in the closed ~/Library.
IN_TEMP = {"TMPDIR": "", "TMPPREFIX": "/zsh", "CLAUDE_CODE_TMPDIR": "", "CLANG_MODULE_CACHE_PATH": "/clang"}
_WILDCARDS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
CONNECT = '(allow network-outbound (remote tcp (param "{0}")))'
LISTEN = '(allow network-bind network-inbound (local tcp (param "{0}")))'
OWN_TERMINAL = '(allow file-read-data file-write-data file-ioctl (regex #"^/dev/ttys[0-9]+$"))'


class Seatbelt:
    own_network = binds_files = has_init = False
    install_hint = "macOS ships /usr/bin/sandbox-exec. It cannot start inside another sandbox: run Deskhand outside it."

    denial = "Operation not permitted"

    def __init__(self, program: str = "/usr/bin/sandbox-exec") -> None:
        self._program = program

    @property
    def warm_up(self) -> list[str] | None:
        return ["/bin/sh", "-c", FILL_XCRUN_CACHE]

    def joining(self, init_command: list[str]) -> list[str]:
        return init_command

    def init_command(self, confinement: Confinement) -> list[str] | None:
        return None

    def wrap(self, confinement: Confinement, command: list[str]) -> list[str] | None:
        if not os.path.exists(self._program):
            return None
        paths = {
            "closed": (*CLOSED, *confinement.closed),
            "writable": (*confinement.writable, confinement.temp),
            "readable": (*confinement.readable, SHIMS),
            "pinned": (*confinement.pinned, *confinement.writable),
        }
        # From the outside in, so that the most specific rule for a path comes last. Masks outrank them all.
        rules = sorted(((path, rule) for kind, rule in RULES for path in paths[kind]), key=lambda pair: len(pair[0]))
        rules += [(path, LIST) for path in ancestors(confinement.cwd)] + [(confinement.temp, SOCKETS)]
        rules += [(path, MASK) for path in confinement.masked]
        rules += [(pattern, MASK_MATCHING) for glob in confinement.masked_globs for pattern in _patterns(glob)]
        reachable = (confinement.proxy_port, *confinement.ports, *confinement.peers)
        rules += [(f"localhost:{port}", CONNECT) for port in dict.fromkeys(reachable) if port]
        rules += [(f"localhost:{port}", LISTEN) for port in confinement.ports]
        profile = [Path(__file__).with_name("sandbox.sb").read_text(), OWN_TERMINAL if confinement.terminal else ""]
        parameters = []
        for number, (value, rule) in enumerate(rules):
            profile.append(rule.format(f"P{number}"))
            parameters += ["-D", f"P{number}={value}"]
        variables = [f"{name}={confinement.temp}{rest}" for name, rest in IN_TEMP.items()]
        shimmed = ["/bin/sh", "-c", 'PATH="$0:$PATH" exec "$@"', SHIMS, *command]
        return [
            self._program,
            "-p",
            "\n".join([*profile, XCRUN_CACHE]),
            *parameters,
            "/usr/bin/env",
            *variables,
            *shimmed,
        ]


def _patterns(glob: str) -> list[str]:
    """What a glob names and all below it, in any case, as POSIX regular expressions."""
    import bracex

    def translated(found: re.Match[str]) -> str:
        part = found[0].removeprefix("\\") if found[0].startswith("\\") else found[0]
        if wild := _WILDCARDS.get(found[0]):
            return wild
        if len(part) > 1:
            return part.replace("[!", "[^")
        return (
            f"[{part.lower()}{part.upper()}]"
            if part.isascii() and part.isalpha()
            else re.sub(r"[][.^$*+?(){}|\\]", r"\\\g<0>", part)
        )

    forms = (form.removesuffix("/**") for form in bracex.expand(glob, keep_escapes=True))
    return ["^" + re.sub(r"\\.|\*\*/|\*\*|\[[^]/]+\]|.", translated, form) + "(/|$)" for form in forms]
