"""`deskhand authorize` and `deskhand grant`, as a person types them."""

import base64
import contextlib
import hashlib
import pty
import re
import subprocess
from urllib.parse import parse_qsl, urlsplit

import pytest

from deskhand.base.database import Database
from deskhand.base.settings import Profile
from deskhand.server.oauth.grants import Grants
from support.public import behind_proxy

VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def at_a_terminal(installed, *words, keys):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as typing, open(terminal, "rb") as screen:
        typing.write(keys)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), screen)
        return subprocess.run([installed.command, *words], env=installed.environment, check=False, **streams).returncode


@pytest.mark.slow
@pytest.mark.needs("nginx", "openssl")
def test_a_code_is_taken_however_it_is_spaced_and_changes_to_its_grant_are_logged(installed):
    with behind_proxy(installed) as proxy:
        client = {"redirect_uris": [f"{proxy.base}/back"], "token_endpoint_auth_method": "none"}
        asked = {"client_id": proxy.request("POST", "/oauth/register", json=client).json()["client_id"]}
        asked |= {"redirect_uri": f"{proxy.base}/back", "response_type": "code", "code_challenge_method": "S256"}

        def visit():
            page = proxy.request("GET", "/oauth/authorize", params=asked | {"code_challenge": CHALLENGE})
            return re.search(r"authorize (\w{4})-(\w{4})", page.text).groups(), page.headers["refresh"]

        assert "No client waits" in installed.run("authorize", "BCDF/GHJK", expect=1)
        assert at_a_terminal(installed, "authorize", *visit()[0], keys=b"\n") == 1
        halves, refresh = visit()
        assert at_a_terminal(installed, "authorize", *halves, keys=b"y\n") == 0
        back = proxy.request("GET", "/oauth/" + refresh.partition("url=")[2]).headers["location"]
        proof = {"grant_type": "authorization_code", "code_verifier": VERIFIER}
        proxy.request("POST", "/oauth/token", data=asked | proof | dict(parse_qsl(urlsplit(back).query)))

        name = installed.json("grant", "list")[0]["name"]
        installed.run("stop")
        installed.run("grant", "cap", name, "trusted")
        assert installed.json("grant", "list")[0]["profile"] == "trusted"
        installed.start()
        installed.run("grant", "cap", name, "read_only")
        installed.run("grant", "revoke", name)
        assert "no grant named" in installed.run("grant", "revoke", name, expect=1)
        logged = {event["kind"] for event in installed.control("GET", "security-events").json()}
        assert {"client_denied", "client_allowed", "client_capped", "client_revoked"} <= logged


def test_changes_to_a_grant_are_logged_while_the_daemon_is_stopped(installed):
    installed.state.mkdir(exist_ok=True)
    with contextlib.closing(Database(installed.state / "deskhand.db")) as database:
        Grants(database).create("oauth:a", "client", "A", "https://example.com/mcp", Profile.STANDARD)
    installed.run("grant", "cap", "oauth:a", "trusted")
    installed.run("grant", "revoke", "oauth:a")
    installed.run("grant", "revoke", "oauth:a", expect=1)
    installed.start()
    logged = [(event["kind"], event["detail"]) for event in installed.control("GET", "security-events").json()]
    assert logged == [("client_revoked", "oauth:a"), ("client_capped", "oauth:a: trusted")]
