"""A desk with a browser behind it, by any of the three ways, and a site to try it on."""

import contextlib
import itertools
import os
import tempfile
from pathlib import Path

import pytest

from deskhand.packs.browser.browsers import Browsers
from support.browser import persons_chromium, resolve_locally, webkit
from support.desk import Desk
from support.disk import until

LOCAL = {"allow_private": ["127.0.0.1", "localhost"], "headless": True}
PRELUDE = "<!doctype html><meta charset=utf-8><script>const seen=x=>fetch('/seen',{method:'POST',body:x})</script>"
OWN = pytest.param("deskhand", marks=pytest.mark.needs("chromium"))
COMPANION = pytest.param("chrome", marks=[pytest.mark.needs("chromium"), pytest.mark.linux, pytest.mark.slow])
WEBKIT = pytest.param(
    "safari", marks=[pytest.mark.needs("WebKitWebDriver", "Xvfb"), pytest.mark.linux, pytest.mark.slow]
)
_numbers = itertools.count()


def browsers_of(desk):
    service = desk.services.get(Browsers)
    service.sites.resolver = resolve_locally
    return service


@contextlib.contextmanager
def companion(desk, *arguments):
    folder = desk.control("POST", "browser/companion")["folder"]
    with persons_chromium(
        desk.home / "their-profile", folder, *(arguments or ["--headless", "about:blank"])
    ) as process:
        until(lambda: desk.control("GET", "browser")["companion"]["connected"], 60)
        yield process


@contextlib.contextmanager
def desk_with(route):
    """For a whole module, since a browser takes a while to start."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="deskhand-test-", dir="/var/tmp", ignore_cleanup_errors=True)
        )
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in set(os.environ) - {"PATH", "CI", "PYTEST_CURRENT_TEST"}:
            patch.delenv(name)
        patch.setenv("HOME", str(home := Path(folder).resolve()))
        patch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
        desk = stack.enter_context(contextlib.closing(Desk(home)))
        desk.route, service = route, browsers_of(desk)
        if route == "chrome":
            stack.enter_context(companion(desk))
        if route == "safari":
            service.safari.scripted = stack.enter_context(webkit())
        yield desk


class Web:
    """One session of an agent. A page calls `seen(x)` to record what really happened in it."""

    def __init__(self, desk, site, spare=None):
        """`spare` holds a tab that an earlier test left, for the first page. A new tab costs more than most tests."""
        self._spare = spare
        self.desk, self.site, self.route, self.service = desk, site, desk.route, browsers_of(desk)
        self.configure()
        self.agent, self.tab = desk.agent(conversation=f"test {next(_numbers)}"), None
        site.serve("/seen", "<h1>Thank you</h1>", content_type="text/html")

    def configure(self, profile="standard", **browser):
        self.desk.configure(profile=profile, browser=LOCAL | {"default": self.route} | browser)

    def page(self, html, path="/", host="127.0.0.1", **headers):
        self.site.serve(path, PRELUDE + html, content_type="text/html; charset=utf-8", **headers)
        return f"http://{host}:{self.site.port}{path}"

    def do(self, html, *actions, **more):
        more |= {"tab_handle": self._spare.pop()} if self._spare else {}
        done = self.agent.ok("browser_do", url=self.page(html), actions=list(actions), **more)
        self.tab = done["tab_handle"]
        return done

    def ok(self, tool, **arguments):
        return self.agent.ok(tool, **({"tab_handle": self.tab} | arguments))

    def refused(self, tool, **arguments):
        return self.agent.refused(tool, **({"tab_handle": self.tab} | arguments))

    def act(self, *actions, **more):
        return self.ok("browser_act", actions=list(actions), **more)

    def outline(self, **arguments):
        return self.ok("browser_observe", **arguments)["outline"]

    def id_of(self, words):
        return next(line for line in self.outline().splitlines() if words in line).split()[0]

    @property
    def seen(self):
        return [request.body.decode() for request in self.site.seen if request.path == "/seen"]

    @property
    def asked(self):
        return [request.path for request in self.site.seen]

    def sees(self, *expected):
        until(lambda: len(self.seen) >= len(expected), 10)
        return sorted(self.seen) == sorted(expected)

    def close(self):
        tab = self.service.tabs.get(self.tab)
        if self._spare == [] and tab and tab.page and not tab.page.dialog:
            self._spare.append(tab.handle)
            self.desk.submit(self._release(tab)).result(30)
        for tab in self.desk.control("GET", "browser")["tabs"]:
            if tab["tab_handle"] not in (self._spare or ()):
                self.desk.control("DELETE", f"browser/tabs/{tab['tab_handle']}")

    async def _release(self, tab):
        self.desk.services.leases.release(tab.resource)
        tab.driver = None

    def without_spare_tab(self):
        self._spare, spare = None, self._spare
        spare.clear()
        self.close()


def click(query=None, **more):
    return {"type": "click", "query": query, **more}


def fill(values, **more):
    return {"type": "fill", "values": values, **more}


def outcomes(done):
    """Each action's outcome, or the code of its error."""
    return [action["error"]["code"] if "error" in action else action["outcome"] for action in done["actions"]]
