"""Installing a server's package. That runs the package's own code, so it happens in the sandbox.

The installer has the network and one folder to write in, and nothing of the person's but their registry's settings. The
server then runs the installed program, and needs no network for that.
"""

import asyncio
import contextlib
import os
import re
import secrets
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from deskhand.base.errors import Unavailable
from deskhand.base.paths import within
from deskhand.base.settings import Settings
from deskhand.base.state import new_id
from deskhand.base.tasks import in_time
from deskhand.base.text import printable, visible
from deskhand.gate.services import Services
from deskhand.host.sandbox import Confinement
from deskhand.journal.records import Author
from deskhand.outbound.guard import Guard, is_loopback, with_port
from deskhand.outbound.proxy import Proxy
from deskhand.packs.gateway import packages
from deskhand.packs.gateway.records import Private, Server
from deskhand.processes import environment
from deskhand.processes.tree import Launch
from deskhand.sandbox import installations, network, scratch
from deskhand.sandbox.spec import RunSpec
from deskhand.workspace.policy import PathPolicy

FETCH_SECONDS, TAIL_BYTES, WHY_CHARACTERS, HTTPS = 300, 1 << 16, 700, 443
CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR")
PROJECT_FILES = ("package.json", "pyproject.toml", "setup.py")
LOGIN_HINT = "Check its name. If its registry wants your login, add the server with `--read ~/.npmrc`. "
_LAUNCHERS_VARIABLE = re.compile(r"npm_config_|UV_(?!PUBLISH_)", re.IGNORECASE)
_NPM_LOGIN = re.compile(rb"(?m)^[ \t]*(//|_|key\b).*$")


def folder(policy: PathPolicy, name: str) -> Path:
    return Path(scratch.folder(policy), "servers", name)


class _RegistryGuard(Guard):
    def allows_private(self, host: str, port: int) -> bool:
        """Some networks answer a public registry's name with a mirror of their own."""
        is_mirror = port == HTTPS and bool(re.search(r"\.[a-z]+$", host)) and not is_loopback(host)
        return is_mirror or super().allows_private(host, port)


class Installer:
    def __init__(self, services: Services, server: Server, private: Private, settings: Settings, path: str) -> None:
        self._services, self._server, self._path = services, server, path
        if (launcher := shutil.which(private.command[0], path=path)) is None:
            raise Unavailable("server_failed", f"There is no program {private.command[0]}.")
        self._workspaces = services.path_policy(settings).workspaces
        cwd = server.cwd or next(iter(self._workspaces), "/")
        words = (os.path.normpath(f"{cwd}/{word}") if packages.is_relative(word) else word for word in private.command)
        self._command = [launcher, *list(words)[1:]]
        shell = settings.shell.model_copy(update={"readable": server.access.read})
        self._policy = services.path_policy(settings.model_copy(update={"workspaces": [], "shell": shell}))
        self._folder = folder(self._policy, server.name)
        given = environment.inherited() | private.variables
        self._variables = {name: value for name, value in given.items() if _LAUNCHERS_VARIABLE.match(name)}
        self._certificates = {name: given[name] for name in CERTIFICATES if name in given}

    async def install(self) -> str:
        """Gives the installed program."""
        await self._services.runner.require_sandbox(self._policy)
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
        printed, rules = await self._run(packages.fetching(self._command), *await asyncio.to_thread(self._prepare))
        programs = Path(os.fsdecode(printed.strip().rpartition(b"\n")[2]).partition(":")[0])
        return await asyncio.to_thread(self._program, programs, rules)

    def _program(self, programs: Path, rules: Confinement) -> str:
        """The server can read its installation, so no link in that may lead where the installer could not."""
        program = packages.program(self._command, programs)
        for place in installations.needed_by([program], self._policy.home):
            is_closed = any(within(place, closed) for closed in rules.closed)
            if is_closed and not any(within(place, opened) for opened in (*rules.readable, *rules.writable)):
                raise Unavailable("server_failed", f"The package's installation leads to {printable(place)}.")
        return program

    def _prepare(self) -> tuple[RunSpec, Guard]:
        policy, own, access = self._policy, self._folder, self._server.access
        scratch.prepared(policy)
        own.mkdir(0o700, parents=True)
        settings = self._registry_settings()
        named = packages.local_paths(self._command)
        # Building a project of the person's own writes into it.
        projects = [path for path in named if any(Path(path, name).exists() for name in PROJECT_FILES)]
        readable = {*installations.needed_by(self._command[:1], policy.home), *self._certificates.values(), *named}

        def adapt(usual: Confinement) -> Confinement:
            bare = replace(usual, writable=(), closed=(*usual.closed, *self._workspaces))
            reads, writes = (
                [place for place in places if not within(policy.home, place)] for places in (readable, projects)
            )
            return installations.opened(bare, policy, reads, [str(own), *writes])

        launching = packages.fetching(self._command)
        addresses = re.findall(r"https?://[^\s\"',]+", " ".join([settings, *self._variables.values(), *launching]))
        guard = _RegistryGuard(["*"], [*access.private_hosts, *map(_host_of, addresses)], self._services.own_ports)
        author = Author(self._server.name, f"gateway:{self._server.name}", new_id("s"), "its installation")
        return RunSpec(author, policy, str(own), True, (), self._path, writable=(), adapt=adapt), guard

    def _registry_settings(self) -> str:
        """Point the launcher at its folder, and at a copy of the person's settings. Gives those."""
        home, own, variables = self._policy.home, self._folder, self._variables
        if packages.is_npm(self._command):
            variables = self._variables = {name.lower(): value for name, value in variables.items()}
            file, copy = variables.get("npm_config_userconfig", f"{home}/.npmrc"), own / "npmrc"
            variables |= {"npm_config_cache": f"{own}/npm", "npm_config_userconfig": str(copy)}
            # Or it would say nothing of why a script failed.
            variables |= {"npm_config_foreground_scripts": "true", "npm_config_update_notifier": "false"}
        else:
            usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "uv/uv.toml")
            file, copy = variables.pop("UV_CONFIG_FILE", usual), own / "uv.toml"
            variables |= {f"UV_{name}_DIR": f"{own}/{name.lower()}" for name in ("CACHE", "TOOL", "PYTHON_INSTALL")}
            variables |= {"UV_CONFIG_FILE": str(copy)} if os.path.isfile(file) else {}
        text = Path(file).read_bytes() if os.path.isfile(file) else b""
        if packages.is_npm(self._command) and file not in self._policy.opened_to_commands:
            text = _NPM_LOGIN.sub(b"", text)
        copy.write_bytes(text)
        return text.decode(errors="replace")

    async def _run(self, argv: list[str], spec: RunSpec, guard: Guard) -> tuple[bytes, Confinement]:
        async with contextlib.AsyncExitStack() as stack:
            stack.callback((self._folder / "npmrc").unlink, missing_ok=True)
            stack.callback((self._folder / "uv.toml").unlink, missing_ok=True)
            stack.push_async_callback((run := await self._services.runner.run(spec)).close)
            assert run.rules
            proxy = Proxy(lambda: guard, lambda _: None, password := secrets.token_hex(12))
            stack.push_async_callback((forwards := run.forwards(proxy.serve)).close)
            variables = environment.confined(environment.inherited()) | self._variables | self._certificates
            variables |= {"PATH": self._path, "XDG_CACHE_HOME": f"{self._folder}/cache"}
            variables |= network.proxy_variables(forwards.proxy_port or 0, password, ())
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]  # noqa: SIM115
            rules = replace(run.rules, proxy_port=forwards.proxy_port)
            launch = Launch(argv, variables, spec.cwd)
            tree = await run.start(launch, [file.fileno() for file in files], rules=rules, forwards=forwards)
            stack.push_async_callback(asyncio.wait, [tree.gone])
            stack.callback(tree.end)
            try:
                await in_time(tree.exited.wait(), FETCH_SECONDS)
            except TimeoutError:
                raise Unavailable("server_failed", f"The package was not fetched within {FETCH_SECONDS} s.") from None
            printed, said = (_tail(file.fileno()) for file in files[1:])
        if tree.exit_code or not printed.strip():
            why = " ".join((printed + said).decode(errors="replace").split())[-WHY_CHARACTERS:]
            hint = LOGIN_HINT if re.search(rb"\bE40[134]\b", said) else ""
            what = f"The package could not be installed in the sandbox (exit code {tree.exit_code})."
            raise Unavailable("server_failed", f"{what} {hint}{visible(why)}")
        return printed, rules


def _tail(descriptor: int) -> bytes:
    return os.pread(descriptor, TAIL_BYTES, max(os.fstat(descriptor).st_size - TAIL_BYTES, 0))


def _host_of(address: str) -> str:
    try:
        parts = urlsplit(address)
        return with_port(parts.hostname or "", parts.port or (HTTPS if parts.scheme == "https" else 80))
    except ValueError:
        return ""
