"""Releases of this very source, signed with a key that is made for the test, and a copy installed from them."""

import functools
import json
import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

from deskhand.ops import publishing, releases
from support.installed import Installed

ROOT = Path(__file__).parents[2]
PACKAGES = sysconfig.get_path("purelib")
# Most of an update's time goes on pip, on compiling and on flushing every disk of the machine. So the environment
# borrows this one's packages, and each module that is as it is here borrows its bytecode.
QUICK = f"""
import importlib.util, shutil
os.sync = lambda: None

def make_environment(version, locks):
    _run("no environment", base_python(), "-I", "-m", "venv", "--without-pip", version.folder / "venv")
    [packages] = version.folder.glob("venv/lib/*/site-packages")
    (packages / "lent.pth").write_text({PACKAGES!r})
    for theirs in version.source.glob("src/**/*.py"):
        ours = Path({str(ROOT)!r}, theirs.relative_to(version.source))
        compiled, lent = (Path(importlib.util.cache_from_source(path)) for path in (ours, theirs))
        if compiled.exists() and ours.read_bytes() == theirs.read_bytes():
            shutil.copystat(ours, theirs)
            lent.parent.mkdir(exist_ok=True)
            shutil.copyfile(compiled, lent)
"""
# ~/kill-at names a moment, and whether the process that would recover dies too, as in a power cut.
MORTAL = """
STEADY_SECONDS = 0.1

def _mortal(self, step, enter=Update._enter):
    def pass_by(moment):
        if os.path.exists(order := os.path.expanduser("~/kill-at")):
            with open(order) as file:
                when, _, who = file.read().partition(",")
            if when == moment:
                os.unlink(order)
                for pid in ([os.getppid()] if who == "both" else []) + [os.getpid()]:
                    os.kill(pid, signal.SIGKILL)

    pass_by(f"before {step}")
    enter(self, step)
    pass_by(step)
    while os.path.exists(os.path.expanduser(f"~/wait-at-{step}")):
        time.sleep(0.05)

Update._enter = _mortal
"""


@functools.cache
def _source():
    found = (path for path in (ROOT / "src/deskhand").rglob("*") if path.is_file() and path.suffix != ".pyc")
    found = (path for path in found if path.parent != ROOT / publishing.BUNDLE)  # It would only slow each release.
    paths = (*found, ROOT / "pyproject.toml", ROOT / "install.sh")
    return {path.relative_to(ROOT).as_posix(): (path.read_bytes(), path.name == "install.sh") for path in paths}


def _with(files, name, code):
    """The module with more code, ahead of its main block."""
    head, main, rest = files[name := f"src/deskhand/{name}"][0].decode().partition('if __name__ == "__main__":')
    return files | {name: (f"{head}\n{code}\n{main}{rest}".encode(), False)}


class Publisher:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.secret, self.public = folder / "releases", folder / "test.key", folder / "test.pub"
        subprocess.run(["minisign", "-G", "-W", "-s", self.secret, "-p", self.public], check=True, capture_output=True)
        self.key, self.wheels = self.public.read_text().split()[-1], folder / "wheels"

    def publish(self, version, files, **options):
        named = f'__version__ = "{version}"'.encode()
        init = re.sub(rb'__version__ = ".*"', named, _source()["src/deskhand/__init__.py"][0])
        needed = {name: _source()[name] for name in ("pyproject.toml", "install.sh")}
        files = needed | files | {"src/deskhand/__init__.py": (init, False)}
        first = not (self.folder / releases.MANIFEST).exists()
        return publishing.publish(files, self.folder, self.secret, first=first, **options)

    def release(self, version, *, daemon="", lock=None):
        """One that runs. `daemon` is more code for that module. With a `lock`, the real pip installs it."""
        files = _source() | {"requirements.lock": ((lock or "").encode(), False)}
        files = _with(_with(files, "ops/updater.py", MORTAL), "daemon.py", daemon)
        return self.publish(version, files if lock else _with(files, "ops/building.py", QUICK))

    def lending_wheel(self):
        """The line of a lock file for a package that lends this environment's."""
        self.wheels.mkdir(exist_ok=True)
        with zipfile.ZipFile(path := self.wheels / "lent-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr("lent.pth", PACKAGES)
            wheel.writestr("lent-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lent\nVersion: 1\n")
            wheel.writestr("lent-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr("lent-1.dist-info/RECORD", "")
        return f"lent==1 --hash=sha256:{releases.sha256(path.read_bytes())}\n"


class Copy(Installed):
    """Deskhand as install.sh puts it in a home."""

    def __init__(self, home):
        super().__init__(home, str(home / ".local/bin/deskhand"))
        self.root, self.publisher = home / ".local/share/deskhand", Publisher(home / "publisher")
        self.environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": self.publisher.wheels.as_uri()}
        self.environment["PYTHON"] = os.path.realpath(sys.executable)  # The libraries that it borrows are for this one.

    def script(self, *flags, expect=0, script=None):
        command = ["sh", script or self.publisher.folder / "install.sh", *map(str, flags)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, input="", check=False)
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr

    def install(self, *flags, version="1.0.0", **release):
        self.publisher.release(version, **release)
        self.script("--source", self.publisher.folder, *flags)
        return self

    @property
    def versions(self):
        return sorted(path.name.partition("_")[0] for path in (self.root / "versions").iterdir())

    @property
    def last_update(self):
        return json.loads((self.root / "update.json").read_text())

    def close(self):
        if not Path(self.command).exists():
            self.command = str(Path(sysconfig.get_path("scripts"), "deskhand"))
        super().close()
