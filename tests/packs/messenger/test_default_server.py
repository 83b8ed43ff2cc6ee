"""A Synapse with its default limit on messages, and with single sign-on."""

import contextlib
import html
import re
import secrets
import time
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest

from deskhand.packs.messenger.logins import Logins
from deskhand.packs.messenger.networks import matrix_login
from support.disk import until
from support.messenger.max_world import Quiet, serve, stop
from support.messenger.synapse import synapse

pytestmark = [
    pytest.mark.slow,
    pytest.mark.needs("synapse_homeserver"),
    pytest.mark.parametrize("world", ["matrix"], indirect=True),
]


class IdentityProvider(Quiet):
    """CAS 2.0. It signs anyone on, under the name that their ticket has."""

    def do_GET(self):  # noqa: N802
        query = dict(parse_qsl(urlsplit(self.path).query))
        if "ticket" in query:
            success = f"<cas:authenticationSuccess><cas:user>{query['ticket']}</cas:user></cas:authenticationSuccess>"
            answer = f"<cas:serviceResponse xmlns:cas='http://www.yale.edu/tp/cas'>{success}</cas:serviceResponse>"
            self.reply(200, answer.encode(), "text/xml")
        else:
            self.send_response(302)
            self.send_header("Location", f"{query['service']}&ticket=user{secrets.token_hex(4)}")
            self.send_header("Content-Length", "0")
            self.end_headers()


@pytest.fixture(scope="module")
def synapse_port():
    provider = serve(ThreadingHTTPServer(("127.0.0.1", 0), IdentityProvider))
    cas = {"enabled": True, "server_url": f"http://127.0.0.1:{provider.server_port}"}
    with contextlib.ExitStack() as stack:
        stack.callback(stop, provider)
        yield stack.enter_context(synapse(rc_message=None, cas_config=cas))


def test_thirteen_messages_for_one_minute_all_arrive_in_order(world, agent, desk):
    team, wanted = world.group("Team"), [f"message {number}" for number in range(13)]
    for text in wanted:
        agent.ok("messenger_messages_send", chat=team, text=text, at="1h")
    desk.services.database.run("UPDATE messenger_log SET at = ?", time.time())
    desk.control("POST", "messenger/logins")
    until(lambda: {entry["status"] for entry in desk.control("GET", "messenger/log")} == {"done"}, 180)
    assert world.heard(team) == wanted


def test_moderation_goes_on_past_the_limit(world, agent, desk):
    team = world.group("Team")
    for number in range(13):
        world.say(team, "casino", by=("first", "second")[number % 2])
    desk.control(
        "POST", "messenger/rules", chat=team, match="words", values=["casino"], action="delete", consent="allow"
    )
    checked = agent.begin("messenger_chats_check", chat=team).result(180).data
    assert ([step["status"] for step in checked["items"]], world.remaining(team)) == (["done"] * 13, [])


def test_single_sign_on_outlasts_its_access_tokens(world, desk):
    def browse(address):
        with httpx2.Client(follow_redirects=True, trust_env=False, verify=False, timeout=60) as browser:
            confirming = browser.get(address).raise_for_status().text
            browser.get(html.unescape(re.search(r'href="([^"]*loginToken[^"]*)"', confirming)[1])).raise_for_status()

    logins = Logins(desk.services.state)
    admission = desk.submit(matrix_login.log_in(world.server, "", None, None, browse=browse)).result(120)
    login, refresh_tokens = logins.save("default", "matrix", admission), set()
    for _ in range(3):
        refresh_tokens.add(refresh := logins.keys.get(login.key).split()[1])
        logins.keys.save(login.key, f"syt_no_longer_valid {refresh}")
        desk.restart()
        assert desk.ok("messenger_account_show")["id"] == admission.account.id
    assert len(refresh_tokens) == 3
