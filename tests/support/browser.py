"""Real browsers for the tests: one to look at the dashboard with, and those that Deskhand drives."""

import asyncio
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import threading
from pathlib import Path

import httpx2
import psutil

from deskhand.host.safari import ScriptedTab, TabGone
from support.disk import until
from support.site import free_port

NAMES = ("chromium", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def find_chromium():
    return next(filter(None, map(shutil.which, NAMES)), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=Path(find_chromium()), args=QUIET)
        with contextlib.closing(browser):
            yield browser


async def resolve_locally(host):
    """No test asks a real name server. `.test` names pass for public ones, but for `inside.test`."""
    if host in ("localhost", "inside.test"):
        return ["127.0.0.1"]
    return ["93.184.216.34"] if host.endswith(".test") else []


@contextlib.contextmanager
def persons_chromium(folder, extension, *arguments):
    """A browser that Deskhand did not start, with the companion loaded. Its `.test` names lead to loopback."""
    rules = "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    command = [
        find_chromium(),
        *QUIET,
        "--no-first-run",
        "--no-sandbox",
        "--password-store=basic",
        "--use-mock-keychain",
    ]
    command += [f"--user-data-dir={folder}", f"--load-extension={extension}", f"--host-resolver-rules={rules}"]
    command += ["--no-proxy-server", "--window-size=1280,900", *arguments]
    with _group(command) as process:
        yield process


@contextlib.contextmanager
def _group(command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet, **options) as process:
        try:
            yield process
        finally:
            members = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            for member in members:
                with contextlib.suppress(psutil.Error):
                    member.kill()


@contextlib.contextmanager
def virtual_screen():
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


class WebKitTabs:
    """Safari's engine behind the few things that Apple Events offer: a script runs at once, and gives text."""

    available = True

    def __init__(self, port):
        self._client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
        self._lock, self._current = threading.Lock(), None
        until(lambda: _listens(port))
        program = next(Path("/usr/lib").glob("*/webkit2gtk-4.*/MiniBrowser"))
        wanted = {"webkitgtk:browserOptions": {"binary": str(program), "args": ["--automation"]}}
        made = self._client.post(
            "/session", json={"capabilities": {"alwaysMatch": wanted | {"pageLoadStrategy": "none"}}}
        )
        self._session = "/session/" + made.json()["value"]["sessionId"]

    def _send(self, key, method, path, seconds=30, **body):
        with self._lock:
            if key and key != self._current:
                if self._client.post(self._session + "/window", json={"handle": key}).is_error:
                    raise TabGone
                self._current = key
            body = body if method == "POST" else None
            answer = self._client.request(method, self._session + path, json=body, timeout=seconds)
        if answer.is_error and answer.json()["value"]["error"] == "no such window":
            raise TabGone
        return None if answer.is_error else answer.json()["value"]

    async def _ask(self, *request, **body):
        return await asyncio.to_thread(self._send, *request, **body)

    async def tabs(self):
        keys = await self._ask(None, "GET", "/window/handles")
        return [
            ScriptedTab(
                key, await self._ask(key, "GET", "/url") or "", await self._ask(key, "GET", "/title"), 1, at, False
            )
            for at, key in enumerate(keys, 1)
        ]

    async def open(self):
        first = (await self._ask(None, "GET", "/window/handles"))[0]
        return (await self._ask(first, "POST", "/window/new", type="tab"))["handle"]

    async def run(self, key, source):
        # The driver never answers for a script whose document is replaced as it is sent.
        with contextlib.suppress(httpx2.ReadTimeout):
            return await self._ask(key, "POST", "/execute/sync", 5, script="return " + source, args=[])

    async def go(self, key, url):
        await self._ask(key, "POST", "/url", url=url)

    async def close(self, key):
        await self._ask(key, "DELETE", "/window")
        self._current = None

    async def show(self, key):
        await self._ask(key, "GET", "/title")

    def quit(self):
        self._client.close()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def webkit():
    port = free_port()
    with virtual_screen() as screen:
        plain = {"DISPLAY": screen, "WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1", "GTK_A11Y": "none"}
        plain["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # Or it starts a bus, which outlives it.
        with _group(["WebKitWebDriver", f"--port={port}"], env=os.environ | plain):
            tabs = WebKitTabs(port)
            try:
                yield tabs
            finally:
                tabs.quit()
