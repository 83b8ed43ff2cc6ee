"""Making a verified release into a version that runs. Standard library only, because the installer uses it."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path

from deskhand.base import wheels
from deskhand.base.errors import Invalid, ToolError
from deskhand.base.extras import lock_of
from deskhand.base.state import replace_file
from deskhand.ops import releases
from deskhand.ops.installation import Installation, Version
from deskhand.ops.releases import MANIFEST, SIGNATURE, Manifest

STEP_SECONDS = 1800
LOAD_EVERYTHING = (
    "import deskhand.cli.app, deskhand.daemon, deskhand.packs as p; p.packs(); print(deskhand.__version__)"
)


def base_python() -> str:
    """By a name that holds its minor version and no more. `python3` may come to mean one that cannot load the
    environment, and a resolved path goes with Homebrew's next patch release.
    """
    name = "python{}.{}".format(*sys.version_info)
    base = Path(getattr(sys, "_base_executable", sys.executable))
    places = (re.sub(r"/Cellar/([^/]+)/[^/]+/", r"/opt/\1/", str(base.with_name(name))), str(base.with_name(name)))
    return next((place for place in places if os.path.exists(place)), str(base))


def extras_of(version: Version) -> list[str]:
    """Those whose packages are all in its environment, however they came there. Its Python need not work."""

    def plain(name: str) -> str:
        return re.sub(r"[-_.]+", "_", re.split(r"[^\w.-]", name)[0]).lower()

    found = version.folder.glob("venv/lib/*/site-packages/*.dist-info")
    held = {plain(path.name.partition("-")[0]) for path in found}
    project = tomllib.loads((version.source / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project.get("optional-dependencies", {})
    telling = {name: {plain(need) for need in needs if ";" not in need} for name, needs in extras.items()}
    return [name for name, needs in telling.items() if needs and needs <= held]


def build(
    installation: Installation,
    version: Version,
    signed: tuple[bytes, bytes],
    files: dict[str, bytes],
    extras: Iterable[str] = (),
) -> None:
    """`signed` is the manifest and its signature. The files that were verified are the ones that run: nothing is
    built from them, so they can be checked again at any time.
    """
    extras = list(extras)
    manifest, locks = Manifest.parse(signed[0]), ["requirements.lock", *map(lock_of, extras)]
    if why := next(filter(None, map(wheels.obstacle, ["", *extras])), None):
        raise Invalid("no_wheels", why)
    releases.require_python(manifest)
    if missing := [lock for lock in locks if lock not in files]:
        raise Invalid("unknown_extra", f"Deskhand {manifest.version} has no {missing[0]}.")
    releases.unpack(manifest, files, version.source)
    for name, data in zip((MANIFEST, SIGNATURE), signed, strict=True):
        replace_file(version.folder / name, data, 0o644)
    make_environment(version, locks)
    [packages] = version.folder.glob("venv/lib/*/site-packages")
    (packages / "deskhand.pth").write_text(os.path.relpath(version.source / "src", packages) + "\n")
    values = {"PYTHON": str(version.python), "REPAIR": installation.repair_command}
    template = (version.source / "src/deskhand/ops/launcher.sh").read_text()
    launcher = re.sub(r"@([A-Z]+)@", lambda found: shlex.quote(values[found[1]]), template)
    replace_file(version.launcher, os.fsencode(launcher), 0o755)
    said = _run(f"Deskhand {manifest.version} does not load", version.python, "-P", "-c", LOAD_EVERYTHING)
    if said.split()[-1:] != [manifest.version]:
        raise ToolError("build_failed", f"The release {manifest.version} calls itself {said.strip()}.")
    os.sync()  # pip flushes nothing, and a power cut after the switch must not find empty files.


def make_environment(version: Version, locks: list[str]) -> None:
    advice = "Python could not make an environment (on Debian and Ubuntu, install python3-venv)"
    _run(advice, base_python(), "-I", "-m", "venv", version.folder / "venv")
    for lock in locks:
        # Wheels alone: building from source would fetch and run build tools that no hash covers.
        strictly = ("--require-hashes", "--no-deps", "--only-binary", ":all:")
        install = ("-P", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input", *strictly)
        _run("The locked dependencies could not be installed", version.python, *install, "-r", version.source / lock)


def _run(failure: str, *command: str | Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            cwd="/",
            timeout=STEP_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ToolError("build_failed", f"{failure}: it took over {STEP_SECONDS // 60} minutes.") from None
    output = done.stdout.decode(errors="replace")
    if done.returncode:
        sys.stderr.write(output)
        lines = output.strip().splitlines() or [f"exit code {done.returncode}"]
        telling = next((line for line in reversed(lines) if re.match(r"ERROR|\w*Error", line)), lines[-1])
        raise ToolError("build_failed", f"{failure}: {telling.strip()[:300].rstrip('.')}.")
    return output
