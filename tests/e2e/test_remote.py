"""The official SDK's client and a real browser, through a real TLS proxy."""

import asyncio
import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx2
import mcp_types as types
import pytest
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from playwright.sync_api import expect

from deskhand.base.database import Database
from deskhand.base.settings import Profile
from deskhand.server.oauth.grants import Grants
from support.dashboard import dashboard, open_page, serious_faults
from support.disk import until
from support.messenger.max_bot import BotWorld
from support.public import behind_proxy

pytestmark = [pytest.mark.needs("nginx", "openssl"), pytest.mark.slow]


def finish(coroutine):
    """In a thread, since the module's browser keeps an event loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@pytest.mark.parametrize(("era", "prefix"), [("legacy", ""), ("2026-07-28", "/desk")])
def test_the_sdks_client_connects_by_oauth_and_calls_a_tool(installed, era, prefix):
    (installed.work / "a.txt").write_text("hello")
    storage, returned = Storage(), {}

    async def browse(address):
        page = proxy.request("GET", address.removeprefix(proxy.base))
        code = re.search(r"authorize ([A-Z-]{9})", page.text)[1]
        assert "is let in" in installed.run("authorize", code, "--profile", "read_only")
        waiting = urljoin(address, page.headers["refresh"].partition("url=")[2])
        back = proxy.request("GET", waiting.removeprefix(proxy.base)).headers["location"]
        returned.update(parse_qsl(urlsplit(back).query))

    async def come_back():
        return AuthorizationCodeResult(**returned)

    async def use(url):
        metadata = OAuthClientMetadata(client_name="SDK", redirect_uris=["http://127.0.0.1/callback"])
        auth = OAuthClientProvider(url, metadata, storage, browse, come_back)
        async with (
            httpx2.AsyncClient(auth=auth, verify=proxy.trust, trust_env=False, timeout=60) as web,
            Client(streamable_http_client(url, http_client=web), mode=era) as client,
        ):
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert "read_file" in names and "write_file" not in names
            assert era != "legacy" or "read_only profile" in client.instructions
            first, auth.context.token_expiry_time = storage.tokens, 1
            assert (await client.call_tool("read_file", {"path": "a.txt"})).structured_content["content"] == "hello"
            assert storage.tokens.refresh_token != first.refresh_token

    with behind_proxy(installed, prefix) as proxy:
        finish(use(f"{proxy.base}{prefix}/mcp"))
        assert installed.json("sessions")[0]["remote"]
        (grant,) = installed.json("grant", "list")
        installed.run("grant", "revoke", grant["name"])
        headers = {"Authorization": f"Bearer {storage.tokens.access_token}"}
        assert proxy.request("POST", f"{prefix}/mcp", headers=headers).status_code == 401


@pytest.mark.needs("chromium", "npm:axe-core")
def test_the_browser_goes_on_by_itself_once_the_code_is_typed_in_the_dashboard(installed, browser, site):
    with (
        behind_proxy(installed) as proxy,
        dashboard(browser, installed) as board,
        browser.new_context(ignore_https_errors=True) as elsewhere,
    ):
        back = site.serve("/callback", "Connected", content_type="text/html")
        client = proxy.request("POST", "/oauth/register", json={"client_name": "Chat", "redirect_uris": [back]}).json()
        asked = f"response_type=code&client_id={client['client_id']}&code_challenge_method=S256"
        (page := elsewhere.new_page()).goto(f"{proxy.base}/oauth/authorize?{asked}&code_challenge={'c' * 43}")
        code = page.locator(".code").inner_text()

        open_page(board, "Clients")
        for escapes in (True, False):
            board.get_by_label("The code that your browser shows").fill(code.lower())
            board.get_by_role("button", name="Check code").click()
            if escapes:
                board.get_by_role("dialog").press("Escape")
                expect(board.get_by_label("The code that your browser shows")).to_have_value("")
        board.get_by_role("dialog").get_by_label("At most").select_option("read_only")
        assert serious_faults(board) == []
        board.get_by_role("button", name="Let it in").click()
        page.wait_for_url(f"{back}?code=*")
        assert "read_only" in installed.control("GET", "security-events").json()[0]["detail"]

        page.goto(f"{proxy.base}/oauth/authorize?{asked}&code_challenge={'c' * 43}")
        board.get_by_label("The code that your browser shows").fill(page.locator(".code").inner_text())
        board.get_by_role("button", name="Check code").click()
        board.get_by_role("button", name="turn it away").click()
        page.wait_for_url(f"{back}?error=access_denied*")

        with contextlib.closing(Database(installed.state / "deskhand.db")) as database:
            (grants := Grants(database)).create(name := "oauth:phone-1", "client", "Phone", "url", Profile.STANDARD)
            installed.run("grant", "set", name, "--allow-send", "--messenger-profile", "work")
            expect(board.get_by_text("--allow-send --messenger-profile work")).to_be_visible()
            switch = board.get_by_role("switch", name=f"Answers approvals in the client: {name}")
            switch.click()
            board.get_by_role("dialog").press("Escape")
            expect(switch).not_to_be_checked()
            assert not grants.get(name).approves_in_client
            switch.click()
            board.get_by_role("button", name="Take its word").click()
            expect(switch).to_be_checked()
            assert grants.get(name).approves_in_client and grants.get(name).options["flags"] == ["--allow-send"]
            assert serious_faults(board) == []
            switch.click()
            until(lambda: not grants.get(name).approves_in_client)


def test_snippets_name_the_public_address(installed):
    assert "--public-mode" in installed.run("connect-config", "--client", "codex", "--endpoint", "public", expect=2)
    installed.configure(public={"mode": "custom", "url": "https://desk.test"})
    for flags in (["chatgpt"], ["claude.ai"], ["opencode", "--endpoint", "public"]):
        assert "https://desk.test/mcp" in installed.run("connect-config", "--client", *flags)
    actions = json.loads(installed.run("connect-config", "--client", "gpt-actions"))
    assert (actions["servers"], "/api/v2/read_file" in actions["paths"]) == ([{"url": "https://desk.test"}], True)


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
def test_a_grants_own_form_carries_approvals_once_the_person_chooses_that(installed, era):
    forms = []

    async def form(_, params):
        forms.append(params.message)
        return types.ElicitResult(action="accept", content={"answer": True})

    async def call(tool, **arguments):
        async with (
            httpx2.AsyncClient(headers=headers, verify=proxy.trust, trust_env=False, timeout=60) as web,
            Client(streamable_http_client(url, http_client=web), mode=era, elicitation_callback=form) as client,
        ):
            return (await client.call_tool(tool, arguments)).content[0].text

    installed.configure(shell={"enabled": True}, messenger={"allow": ["send"]})
    with behind_proxy(installed) as proxy, contextlib.closing(BotWorld()) as world:
        url, name = f"{proxy.base}/mcp", "oauth:phone-1"
        with contextlib.closing(Database(installed.state / "deskhand.db")) as database:
            token = Grants(database).create(name, "client", "Phone", url, Profile.STANDARD)["access_token"]
        headers, command = {"Authorization": f"Bearer {token}"}, {"command": "echo x >> ticks", "network": True}
        installed.run("messenger", "login", "max-bot", "--server", world.url, "--token-stdin", stdin=world.token)
        message = {"chat": world.group("Team"), "text": "from the phone"}
        assert f"`deskhand grant set {name} --approve-in-client`" in finish(call("run_command", **command))
        assert f"`deskhand grant set {name} --allow-send`" in finish(call("messenger_messages_send", **message))
        assert forms == []
        installed.run("grant", "set", name, "--approve-in-client")
        assert "--approve-in-client --allow-send" in installed.run("grant", "set", name, "--allow-send")
        finish(call("run_command", **command))
        finish(call("messenger_messages_send", **message))
        assert len(forms) == 1 and command["command"] in forms[0] and (installed.work / "ticks").read_text() == "x\n"
        assert world.heard(message["chat"]) == ["from the phone"]
        installed.run("grant", "set", name, "--no-approve-in-client", "--no-allow-send")
        assert "needs approval" in finish(call("run_command", **command))
