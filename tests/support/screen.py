"""A private desktop: an X server, a session bus and a window manager, and apps started on it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from deskhand.conformance import samples
from support.disk import put, until

NEEDED = ("Xvfb", "dbus-daemon", "openbox", "xdotool", "xprop")
# As Deskhand does when it first connects. Qt 6 looks only as it starts.
ENABLE = (
    *("dbus-send", "--print-reply", "--dest=org.a11y.Bus", "/org/a11y/bus", "org.freedesktop.DBus.Properties.Set"),
    *("string:org.a11y.Status", "string:IsEnabled", "variant:boolean:true"),
)

BUS = """<busconfig>
  <type>session</type>
  <listen>unix:dir={home}</listen>
  <servicedir>{home}/services</servicedir>
  <policy context="default">
    <allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/>
  </policy>
</busconfig>"""
# LibreOffice saves in Microsoft's formats without asking, and opens with no tip.
OFFICE = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Save/Document">
<prop oor:name="WarnAlienFormat"><value>false</value></prop></item>
<item oor:path="/org.openoffice.Office.Common/Misc"><prop oor:name="ShowTipOfTheDay"><value>false</value></prop></item>
</oor:items>"""


def bus_config(home):
    """A bus that can start only accessibility. The usual one also starts the machine's portals, keyring and so on."""
    (home / "services").mkdir()
    shutil.copy("/usr/share/dbus-1/services/org.a11y.Bus.service", home / "services")
    return put(home / "bus.conf", BUS.format(home=home))


class Screen:
    def __init__(self):
        self._stack = contextlib.ExitStack()
        home = self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.variables = {"XDG_RUNTIME_DIR": home}
        """What a program needs, to be on this desktop."""
        self._own = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8", "GSETTINGS_BACKEND": "memory"}
        self._own |= {"GSK_RENDERER": "cairo", "GTK_USE_PORTAL": "0", "GIO_USE_VFS": "local"}
        number = self._first_line("Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-noreset")
        self.variables["DISPLAY"] = f":{number}"
        bus = ("dbus-daemon", f"--config-file={bus_config(Path(home))}", "--nofork", "--print-address")
        self.variables["DBUS_SESSION_BUS_ADDRESS"] = self._first_line(*bus)
        self.start("openbox")
        until(lambda: self.ask("get_num_desktops"))
        # Openbox says so before it listens, and leaves a window that comes in between unmapped. So wait until it obeys.
        for desktop in ("1", "0"):
            until(lambda desktop=desktop: self.ask("set_desktop", desktop, "get_desktop") == desktop)

    def start(self, *command, stdout=subprocess.DEVNULL):
        options = {"env": self._own | self.variables, "stdout": stdout, "stderr": subprocess.DEVNULL, "text": True}
        process = self._stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
        self._stack.callback(end, process)
        return process

    def app(self, *command):
        """Start an app, and wait until its window has the focus."""
        process = self.start(*command)
        until(lambda: self.ask("getactivewindow", "getwindowpid") == str(process.pid), 40)
        return process

    def libreoffice(self, file):
        """Open a file, with a profile beside it, and wait until its window has the focus."""
        if not (profile := file.parent / "office").exists():
            put(profile / "user/registrymodifications.xcu", OFFICE)
        flags = (f"-env:UserInstallation={profile.as_uri()}", "--norestore", "--nologo")
        process = self.start("env", "SAL_USE_VCLPLUGIN=gtk3", "soffice", *flags, file)
        until(lambda: file.name in self.ask("getactivewindow", "getwindowname"), 120)
        return process

    def sample(self, toolkit, name, at=(0, 0), rows=12):
        self.output(*ENABLE)
        process = self.app(*samples.command(toolkit, name, rows))
        self.ask("windowmove", self.active(), *map(str, at))
        return process

    @contextlib.contextmanager
    def for_a_while(self):
        """Whatever is started inside the block ends with it."""
        outer, self._stack, windows = self._stack, contextlib.ExitStack(), self._windows()
        try:
            with self._stack:
                yield
        finally:
            self._stack = outer
        until(lambda: self._windows() <= windows)

    def _windows(self):
        return set(re.findall(r"0x\w+", self.output("xprop", "-root", "_NET_CLIENT_LIST")))

    def ask(self, *words):
        return self.output("xdotool", *words).strip()

    def output(self, *command):
        environment = self._own | self.variables
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False).stdout

    def active(self):
        return self.ask("getactivewindow")

    def close(self):
        self._stack.close()

    def _first_line(self, *command):
        return self.start(*command, stdout=subprocess.PIPE).stdout.readline().strip()


def end(process):
    """With whatever it started. X leaves its socket behind if it is killed outright."""
    if process.poll() is None:
        for number in (signal.SIGTERM, signal.SIGCONT):
            os.killpg(process.pid, number)
        process.wait()
