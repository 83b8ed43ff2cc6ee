import os
from pathlib import Path

from deskhand.host.sandbox import Confinement

CLOSED = ("/Users", "/Volumes", "/System/Volumes/Data/Users", "/private/tmp")
# Each {} is the name of a parameter, so no path is ever part of the profile's text.
RULES = (
    ("closed", '(deny file-read-data file-read-xattr file-write* (subpath (param "{0}")))'),
    ("writable", '(allow file-read* file-write* (subpath (param "{0}")))'),
    ("readable", '(allow file-read* (subpath (param "{0}"))) (deny file-write* (subpath (param "{0}")))'),
    ("pinned", '(deny file-write-unlink (literal (param "{0}")))'),
)
MASK = '(deny file-read* file-write* (subpath (param "{0}")))'
CONNECT = '(allow network-outbound (remote tcp (param "{0}")))'
LISTEN = '(allow network-bind network-inbound (local tcp (param "{0}")))'
OWN_TERMINAL = '(allow file-write-data file-ioctl (regex #"^/dev/ttys[0-9]+$"))'


class Seatbelt:
    own_network = binds_files = has_init = False
    install_hint = "macOS ships /usr/bin/sandbox-exec. It cannot start inside another sandbox: run Deskhand outside it."

    def __init__(self, program: str = "/usr/bin/sandbox-exec") -> None:
        self._program = program

    def init_command(self, confinement: Confinement) -> list[str] | None:
        return None

    def wrap(self, confinement: Confinement, command: list[str]) -> list[str] | None:
        if not os.path.exists(self._program):
            return None
        paths = {
            "closed": (*CLOSED, *confinement.closed),
            "writable": (*confinement.writable, confinement.temp),
            "readable": confinement.readable,
            "pinned": (*confinement.pinned, *confinement.writable),
        }
        # From the outside in, so that the most specific rule for a path comes last. Masks outrank them all.
        rules = sorted(((path, rule) for kind, rule in RULES for path in paths[kind]), key=lambda pair: len(pair[0]))
        rules += [(path, MASK) for path in confinement.masked]
        rules += [(f"localhost:{port}", CONNECT) for port in (confinement.proxy_port, *confinement.ports) if port]
        rules += [(f"localhost:{port}", LISTEN) for port in confinement.ports]
        profile = [Path(__file__).with_name("sandbox.sb").read_text(), OWN_TERMINAL if confinement.terminal else ""]
        parameters = []
        for number, (value, rule) in enumerate(rules):
            profile.append(rule.format(f"P{number}"))
            parameters += ["-D", f"P{number}={value}"]
        return [
            self._program,
            "-p",
            "\n".join(profile),
            *parameters,
            "/usr/bin/env",
            f"TMPDIR={confinement.temp}",
            *command,
        ]
