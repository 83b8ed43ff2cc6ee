"""A report to attach to a bug. It is built from a list of what may go in: versions, fixed words and places in
Deskhand's own code. No message is, since one can name a folder, an account or a window.
"""

import platform
import re
from collections.abc import Sequence
from typing import Any

from deskhand import __version__, host
from deskhand.base import origin
from deskhand.conformance.checks import Row

BEGINS = b'{\n  "conformance": '


def of(rows: Sequence[Row]) -> dict[str, Any]:
    # The rest of a kernel's release is free text, which can hold the name of whoever built it.
    release = re.findall(r"^[\d.]*", platform.mac_ver()[0] or platform.release())[0]
    return {
        "conformance": 1,
        "deskhand": __version__,
        "installed_by": origin.kind(),
        "python": platform.python_version(),
        "system": f"{'macOS' if host.MACOS else 'Linux'} {release} {platform.machine()}",
        "checks": [
            {"area": row.area, "check": row.check, "result": row.result}
            | ({"causes": row.causes, "places": row.places} if row.causes else {})
            for row in rows
        ],
    }
