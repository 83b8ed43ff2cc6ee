"""What differs between Linux and macOS: one protocol each, with both implementations beside it.

The choice is made here and nowhere else. Each accessor imports only what it needs, since the reaper of a command
loads this package too and must stay small.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping

    from deskhand.host.desktop import Accessibility, Screen
    from deskhand.host.dialogs import Dialogs
    from deskhand.host.disk import Disk
    from deskhand.host.file_events import FileEvents
    from deskhand.host.interception import Interception
    from deskhand.host.lineage import Lineage
    from deskhand.host.machine import Machine
    from deskhand.host.programs import Finder
    from deskhand.host.sandbox import Sandbox
    from deskhand.host.session import Session
    from deskhand.host.sound import Sound

MACOS: bool = sys.platform == "darwin"
# Where desktop apps keep their settings, from the home folder.
APP_SETTINGS = "Library/Application Support" if MACOS else ".config"


def new_disk() -> "Disk":
    if MACOS:
        from deskhand.host.macos.disk import MacDisk

        return MacDisk()
    from deskhand.host.linux.disk import LinuxDisk

    return LinuxDisk()


def new_lineage() -> "Lineage":
    if MACOS:
        from deskhand.host.macos.lineage import MarkedLineage

        return MarkedLineage()
    from deskhand.host.linux.lineage import ReapedLineage

    return ReapedLineage()


def new_sandbox(find: "Finder") -> "Sandbox":
    if MACOS:
        from deskhand.host.macos.sandbox import Seatbelt

        return Seatbelt()
    from deskhand.host.linux.sandbox import Bubblewrap

    return Bubblewrap(find)


def new_interception() -> "Interception | None":
    if MACOS:
        return None
    from deskhand.host.linux.interception import SeccompInterception

    return SeccompInterception()


def new_file_events(root: str, own_folder: str) -> "FileEvents":
    """`own_folder` is one in which Deskhand may write. Raises OSError where the system will give no events."""
    if MACOS:
        from deskhand.host.macos.file_events import FsEvents

        return FsEvents(root, own_folder)
    from deskhand.host.linux.file_events import InotifyEvents

    return InotifyEvents(root)


def new_dialogs(find: "Finder") -> "Dialogs":
    if MACOS:
        from deskhand.host.macos.dialogs import ScriptDialogs

        return ScriptDialogs()
    from deskhand.host.linux.dialogs import DesktopDialogs

    return DesktopDialogs(find)


def new_session() -> "Session":
    if MACOS:
        from deskhand.host.macos.frameworks import Frameworks
        from deskhand.host.macos.session import AquaSession

        return AquaSession(Frameworks())
    from deskhand.host.linux.session import XdgSession

    return XdgSession()


def new_sound(find: "Finder") -> "Sound":
    if MACOS:
        from deskhand.host.macos.sound import MacSound

        return MacSound()
    from deskhand.host.linux.sound import PulseSound

    return PulseSound(find)


def new_desktop() -> "tuple[Accessibility, Screen]":
    if MACOS:
        from deskhand.host.macos.ax import Ax
        from deskhand.host.macos.frameworks import Frameworks
        from deskhand.host.macos.screen import MacScreen

        return (ax := Ax(frameworks := Frameworks())), MacScreen(frameworks, ax)
    from deskhand.host.linux.atspi import AtSpi
    from deskhand.host.linux.x11 import X11

    return AtSpi(screen := X11()), screen


def new_machine(find: "Finder", environment: "Mapping[str, str]") -> "Machine":
    if MACOS:
        from deskhand.host.macos.frameworks import Frameworks
        from deskhand.host.macos.machine import Mac

        return Mac(Frameworks())
    from deskhand.host.linux.machine import FreeDesktop

    return FreeDesktop(find, environment)
