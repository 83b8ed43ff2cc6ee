"""What a sandboxed command may read in the home folder: toolchains, and configuration that holds no logins."""

import contextlib
import os
from collections.abc import Iterator

from deskhand.base.paths import within

READABLE = (
    # Plain configuration. Shell start-up files are not here: people export their keys in them.
    *(".gitconfig", ".gitconfig.local", ".gitignore", ".gitignore_global", ".gitattributes", ".gitmessage"),
    *(".config/git", ".editorconfig", ".inputrc", ".terminfo", ".tool-versions", ".nvmrc", ".python-version"),
    *(".fonts", ".local/share/fonts", ".config/fontconfig", "Library/Fonts"),
    # Python
    *(".pyenv", ".local/lib", ".local/pipx", ".local/share/pipx", ".local/share/uv/python", ".local/share/uv/tools"),
    *(".local/share/virtualenvs", ".virtualenvs", ".local/share/pypoetry", ".config/ruff", "Library/Python"),
    *(".conda/envs", "miniconda3", "miniforge3", "anaconda3", "micromamba", ".pixi/envs", ".pip", ".config/pip"),
    # JavaScript
    *(".nvm", ".volta", ".fnm", ".local/share/fnm", ".nodenv", ".bun/bin", ".bun/install/global", ".deno/bin"),
    *(".npm-global/bin", ".npm-global/lib", ".yarn/bin", ".local/share/pnpm", "Library/pnpm", ".cache/node/corepack"),
    *(".cache/ms-playwright", "Library/Caches/ms-playwright", ".cache/puppeteer"),
    # Other languages
    *(".rustup", ".cargo/bin", ".cargo/registry", ".cargo/git", ".cargo/config.toml", ".cargo/env"),
    *("go/bin", "go/pkg", "sdk", ".config/go/env", ".rbenv", ".rvm", ".gem/ruby", ".local/share/gem/ruby"),
    *(".sdkman", ".jdks", ".jenv", ".m2/repository", ".m2/wrapper", ".gradle/wrapper", ".gradle/jdks", "Library/Java"),
    *(".dotnet/tools", ".nuget/packages", ".ghcup", ".opam", ".juliaup", ".elan", ".swiftly", ".TinyTeX", "texmf"),
    # Version and package managers
    *(".asdf", ".local/share/mise", ".nix-profile", ".local/state/nix", ".linuxbrew"),
)
# Those of them that can hold an address with a password in it. That is masked, as a `.env` file's values are.
WITH_ADDRESSES = (".gitconfig", ".config/git/config", ".pip/pip.conf", ".config/pip/pip.conf", ".cargo/config.toml")
# Programs that do not start unless they can write here. They are shown an empty folder instead.
WRITTEN = (
    ".cache",
    ".config/libreoffice",
    ".config/chromium",
    ".config/google-chrome",
    ".config/chromium-headless",
    ".config/google-chrome-headless",
    ".pki",
    ".mozilla",
)
# These hold many programs' data, so none is opened whole.
SHARED = (
    *("", ".local", ".local/share", ".local/state", ".config", ".cache", ".var", ".var/app", "snap"),
    *(
        "Library",
        "Library/Application Support",
        "Library/Caches",
        "Library/Preferences",
        "Documents",
        "Desktop",
        "Downloads",
    ),
)


def readable_in(home: str, path: str) -> set[str]:
    """Those on the list that are there, and the toolchain of each entry of PATH."""
    found = {place for name in READABLE if os.path.lexists(place := f"{home}/{name}")}
    for folder in filter(None, path.split(":")):
        for form in {os.path.normpath(folder), os.path.realpath(folder)}:
            if within(form, home) and os.path.isdir(form) and form[len(home) + 1 :] not in SHARED:
                found |= {_toolchain(form, home), *_linked_toolchains(form, home)}
    return found


def _toolchain(folder: str, home: str) -> str:
    """A `bin` comes with the folder that it lies in, if that is an installation and nothing more."""
    before, packages, _ = folder.partition("/node_modules/")
    if packages:
        return f"{before}/node_modules"
    prefix, name = os.path.split(folder)
    is_installation = os.path.isdir(f"{prefix}/lib") and not os.path.lexists(f"{prefix}/.git")
    return prefix if name == "bin" and is_installation and prefix[len(home) + 1 :] not in SHARED else folder


def _linked_toolchains(folder: str, home: str) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for program in (os.path.realpath(entry.path) for entry in entries if entry.is_symlink()):
            if within(program, home) and os.path.isfile(program) and os.access(program, os.X_OK):
                toolchain = _toolchain(own := os.path.dirname(program), home)
                yield program if toolchain == own else toolchain


def owner_of(path: str, home: str) -> str | None:
    """The one program's file or folder that holds a path in the home folder. None for a folder of many."""
    names = path[len(home) + 1 :].split("/")
    tops = ("/".join(names[:count]) for count in range(1, len(names) + 1))
    return next((f"{home}/{top}" for top in tops if top not in SHARED), None)
