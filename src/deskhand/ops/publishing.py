"""`scripts/release`: packs the committed tree as a release, and has minisign sign it."""

import argparse
import gzip
import io
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

from deskhand.base.errors import Invalid, ToolError
from deskhand.base.state import replace_file
from deskhand.ops import releases
from deskhand.ops.release_source import Source
from deskhand.ops.releases import MANIFEST, SIGNATURE, Entry, Manifest

SHIPPED = re.compile(r"(src|docs)/.*|requirements(?!-dev)[\w-]*\.lock|pyproject\.toml|install\.sh|README\.md|LICENSE")
BUNDLER, BUNDLE = "editor/bundle.py", "src/deskhand/packs/documents/page/vendor"
Files = Mapping[str, tuple[bytes, bool]]
"""Each one's content, and whether it is executable."""


def committed(clone: Path) -> Files:
    def git(*words: str) -> bytes:
        return subprocess.run(["git", "-C", clone, *words], stdout=subprocess.PIPE, check=True).stdout

    if git("status", "--porcelain", "--untracked-files=no"):
        raise Invalid("uncommitted", "A release is made from a commit. Commit your changes first.")
    with tarfile.open(fileobj=io.BytesIO(git("archive", "HEAD"))) as tar:
        return {
            member.name: (file.read(), bool(member.mode & 0o100))
            for member in tar
            if SHIPPED.fullmatch(member.name) and (file := tar.extractfile(member))
        }


def bundled(clone: Path) -> Files:
    """The editor's libraries, from the commit's lock file. A release carries them, so installing it needs no Node."""
    shutil.rmtree(clone / BUNDLE, ignore_errors=True)  # What is signed is built afresh.
    subprocess.run([sys.executable, clone / BUNDLER], check=True)
    return {f"{BUNDLE}/{path.name}": (path.read_bytes(), False) for path in (clone / BUNDLE).iterdir()}


def packed(files: Files) -> bytes:
    """With no times or owners, so that anyone can make the same bytes from the same commit."""
    with tarfile.open(fileobj=(plain := io.BytesIO()), mode="w") as tar:
        for name, (data, executable) in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755 if executable else 0o644
            tar.addfile(member, io.BytesIO(data))
    return gzip.compress(plain.getvalue(), 6, mtime=0)


def publish(files: Files, folder: Path, secret_key: Path, *, first: bool = False, address: str = "") -> Manifest:
    """The release that is in the folder becomes the new one's parent. The public key lies beside the secret one."""
    key = secret_key.with_suffix(".pub").read_text().split()[-1]
    version = re.findall(r'__version__ = "(.*)"', files["src/deskhand/__init__.py"][0].decode())[0]
    python = tomllib.loads(files["pyproject.toml"][0].decode())["project"]["requires-python"].removeprefix(">=")
    if first == (folder / MANIFEST).exists():
        raise Invalid("no_lineage", f"{folder} must hold the last {MANIFEST} and its signature, or none with --first.")
    ancestors = {}
    if not first:
        last = Source(str(folder)).newest(key)
        if releases.order(version) <= releases.order(last.manifest.version):
            raise Invalid("not_newer", f"{last.manifest.version} is already released. Raise __version__ above it.")
        ancestors = last.manifest.ancestors | {last.manifest.version: releases.sha256(last.data)}
    entries = {name: Entry.of(data, executable=executable) for name, (data, executable) in sorted(files.items())}
    manifest = Manifest(version, python, Entry.of(archive := packed(files)), entries, ancestors)
    releases.contents(Manifest.parse(data := manifest.encoded()), archive)
    releases.require_signature(data, signature := sign(data, secret_key, f"deskhand {version}"), key)
    installer = files["install.sh"][0].decode()
    for name, value in (("key", key), ("source", address)):
        installer = installer.replace(f"\n{name}=''\n", f"\n{name}={shlex.quote(value)}\n", 1)
    folder.mkdir(parents=True, exist_ok=True)
    written = {manifest.archive_name: archive, "install.sh": installer.encode(), MANIFEST: data, SIGNATURE: signature}
    for name, content in written.items():
        replace_file(folder / name, content, 0o644)
    return manifest


def sign(data: bytes, secret_key: Path, comment: str) -> bytes:
    """minisign asks for the key's password itself, so neither passes through here."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, MANIFEST).write_bytes(data)
        subprocess.run(["minisign", "-S", "-s", secret_key, "-t", comment, "-m", Path(scratch, MANIFEST)], check=True)
        return Path(scratch, SIGNATURE).read_bytes()


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("scripts/release", description="Sign the committed tree as a release.")
    parser.add_argument("clone", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("folder", type=Path, help="holds the last release, and gets the new one")
    parser.add_argument("--key", type=Path, required=True, help="a minisign secret key, with its .pub beside it")
    parser.add_argument("--address", default="", help="where the folder will be served; written into install.sh")
    parser.add_argument("--first", action="store_true", help="begin a lineage")
    given = parser.parse_args(words)
    try:
        if given.key.resolve().is_relative_to(given.clone.resolve()):
            raise Invalid("key_in_clone", "Keep the secret key outside the repository.")
        files = {**committed(given.clone), **bundled(given.clone)}
        manifest = publish(files, given.folder, given.key, first=given.first, address=given.address)
    except (ToolError, OSError, subprocess.CalledProcessError) as error:
        sys.stderr.write(f"scripts/release: {error}\n")
        return 1
    sys.stdout.write(f"Signed Deskhand {manifest.version}: {len(manifest.files)} files, in {given.folder}.\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
