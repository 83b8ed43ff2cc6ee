"""The part of install.sh that is easier in Python. It runs from a release that the script has verified, on a bare
Python, so all but `uninstall` keep to the standard library.
"""

import argparse
import shutil
import sys
from pathlib import Path

from deskhand.base.errors import Conflict, ToolError, from_os_error
from deskhand.base.extras import lock_of
from deskhand.base.state import State, replace_file
from deskhand.ops import building, release_source, releases
from deskhand.ops.installation import Installation
from deskhand.ops.releases import MANIFEST, SIGNATURE, Manifest


def _signed(folder: Path) -> tuple[bytes, bytes]:
    return (folder / MANIFEST).read_bytes(), (folder / SIGNATURE).read_bytes()


def install(installation: Installation, release: Path, source: str, key: str, extras: list[str]) -> None:
    """It counts as installed once `current` exists. What an earlier attempt left short of that is cleared away."""
    manifest = Manifest.parse((signed := _signed(release))[0])
    files = releases.contents(manifest, (release / manifest.archive_name).read_bytes())
    with installation.alone():
        if (installation.root / "current").is_symlink():
            raise Conflict("already_installed", f"Deskhand is already installed in {installation.root}.")
        try:
            building.build(installation, version := installation.fresh(manifest.version), signed, files, extras)
        except BaseException:
            shutil.rmtree(installation.root / "versions", ignore_errors=True)
            raise
        replace_file(installation.key_file, key.encode() + b"\n")
        installation.records.write("installation", {"source": release_source.normal(source)})
        installation.point("current", version)
        installation.prune()


def repair(installation: Installation, extras: list[str]) -> None:
    """The same release on this Python, beside the old one, which stays current unless the new one loads."""
    with installation.alone():
        if changed := (old := installation.current).altered():
            raise releases.untrusted(f"{changed[0]} is not as it was signed. Run `deskhand update --force`.")
        files = {name: (old.source / name).read_bytes() for name in old.manifest.files}
        carried = [extra for extra in building.extras_of(old) if lock_of(extra) in files]
        try:
            new = installation.fresh(old.manifest.version)
            building.build(installation, new, _signed(old.folder), files, dict.fromkeys([*carried, *extras]))
            installation.point("previous", old)
            installation.point("current", new)
            installation.records.set_flag("update.json", False)  # It speaks of folders that are about to go.
        finally:
            installation.prune()


def uninstall(installation: Installation) -> None:
    from deskhand.ops.uninstall import carry_out, plan

    with installation.alone():
        report = carry_out(plan(State()))
    sys.stdout.writelines(f"{line}\n" for line in report.lines)
    if report.failed:
        raise ToolError("not_removed", "Deskhand is not removed. See to the above, and try again.")


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=("install", "repair", "uninstall"))
    parser.add_argument("root", type=Installation)
    for option in ("--release", "--source", "--key"):
        parser.add_argument(option)
    parser.add_argument("--extras", type=str.split, default=[])
    given = parser.parse_args(words)
    try:
        if given.action == "install":
            install(given.root, Path(given.release), given.source, given.key, given.extras)
        elif given.action == "repair":
            repair(given.root, given.extras)
        else:
            uninstall(given.root)
    except (ToolError, OSError) as error:
        sys.stderr.write(f"install.sh: {from_os_error(error) if isinstance(error, OSError) else error}\n")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
