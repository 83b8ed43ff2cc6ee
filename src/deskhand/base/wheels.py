"""Which parts of Deskhand have no wheels for this Mac. Standard library only: it runs before anything is installed.

As a program it takes lock files' names, and fails with the reason if one of them cannot be installed here.
"""

import platform
import sys

# The oldest macOS that each part's locked libraries are built for. The empty name is Deskhand itself.
OLDEST_MACOS = {"": 13, "semantic": 14, "tray": 14, "voice": 14, "ocr": 15, "dev": 15}
NEED_ONNXRUNTIME = ("dev", "ocr", "semantic", "voice")


def obstacle(extra: str = "") -> str | None:
    version, _, processor = platform.mac_ver()
    if not version:
        return None
    part = f"The {extra} extra" if extra else "Deskhand"
    if processor == "x86_64" and extra in NEED_ONNXRUNTIME:
        return f"{part} needs Apple silicon, and a Python built for it: onnxruntime has no wheels for Intel Macs."
    # To a Python that was built for older systems, all from 11 on call themselves 10.16.
    if version != "10.16" and int(version.partition(".")[0]) < (oldest := OLDEST_MACOS.get(extra, 0)):
        return f"{part} needs macOS {oldest} or later: its libraries have no wheels for {version}."
    return None


if __name__ == "__main__":
    extras = (lock.removeprefix("requirements").removesuffix(".lock").removeprefix("-") for lock in sys.argv[1:])
    sys.exit(next(filter(None, map(obstacle, extras)), None))
