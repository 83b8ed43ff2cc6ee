import base64
import contextlib
import hashlib
import json
import re
import ssl
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from deskhand.base.database import Database
from deskhand.gate.checks import CheckContext
from deskhand.gate.tokens import digest, new_secret
from deskhand.outbound.guard import Guard
from deskhand.packs.system import checks
from deskhand.server.oauth import applicants, consents, endpoints, grants
from deskhand.server.oauth.authority import Authority
from support.disk import snapshot
from support.public import certify
from support.site import Site

BASE, BACK = "https://desk.test", "https://chat.test/callback?from=here"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


class Connector:
    """A hosted client and the person's browser, one request at a time."""

    def __init__(self, desk, client_id=None, **metadata):
        self.desk = desk
        metadata = {"client_name": "Chat", "redirect_uris": [BACK], "token_endpoint_auth_method": "none"} | metadata
        self.registered = {"client_id": client_id} if client_id else self.post("register", json=metadata).json()

    def post(self, path, **options):
        return self.desk.http("POST", f"{BASE}/oauth/{path}", **options)

    def visit(self, **changes):
        asked = {"response_type": "code", "client_id": self.registered["client_id"], "redirect_uri": BACK}
        asked |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "state": "a b&c"}
        return self.desk.http("GET", f"{BASE}/oauth/authorize", params=asked | {"resource": f"{BASE}/mcp"} | changes)

    def wait(self, page):
        return self.desk.http("GET", f"{BASE}/oauth/" + page.headers["refresh"].partition("url=")[2])

    def sent_back(self, verdict="allow", **body):
        self.desk.control("POST", f"consents/{short_code(page := self.visit())}/{verdict}", **body)
        return {name: value for name, (value,) in parse_qs(urlsplit(self.wait(page).headers["location"]).query).items()}

    def token(self, **form):
        return self.post("token", data={"client_id": self.registered["client_id"]} | form)

    def trade(self, code, **changes):
        return self.token(**{"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER} | changes)

    def renew(self, tokens, **changes):
        return self.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)

    def connect(self, **body):
        return self.trade(self.sent_back(**body)["code"]).json()

    def use(self, tokens, tool="list_directory", base=BASE, **arguments):
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        return self.desk.http("POST", f"{base}/api/v2/{tool}", json=arguments, headers=headers)


def short_code(page):
    return re.search(r"authorize ([A-Z]{4}-[A-Z]{4})", page.text)[1]


def error(response):
    assert response.status_code in (400, 401), response.text
    return response.json()["error"]


@pytest.fixture
def chat(desk):
    return Connector(desk.configure(public={"mode": "custom", "url": BASE}))


def test_a_grant_is_listed_is_in_no_file_and_outlasts_a_restart(desk, chat):
    back = chat.sent_back()
    assert back | {"code": ""} == {"from": "here", "code": "", "state": "a b&c", "iss": BASE}
    tokens = chat.trade(back["code"]).json()
    assert chat.use(tokens, "write_file", path="a.txt", content="a").status_code == 200
    (grant,) = desk.control("GET", "grants")
    assert desk.control("GET", "history")[0]["client"] == grant["name"]
    assert (grant["title"], grant["profile"], grant["name"][:16]) == ("Chat", "standard", "oauth:chat.test-")
    desk.restart()
    kept = b"".join(content or b"" for _, content in snapshot(desk.state).values())
    assert not [secret for secret in (tokens["access_token"], tokens["refresh_token"][:46]) if secret.encode() in kept]
    assert chat.use(chat.renew(tokens).json()).status_code == 200
    desk.control("DELETE", f"grants/{grant['name']}")
    assert 'error="invalid_token"' in chat.use(tokens).headers["www-authenticate"]


def test_nothing_is_granted_or_shown_until_the_person_types_the_code(desk, chat, monkeypatch):
    monkeypatch.setattr(endpoints, "HOLD_SECONDS", 0.01)
    page = chat.visit()
    assert short_code(chat.wait(page)) == short_code(page)
    assert desk.control("GET", "approvals") == []
    assert error(chat.trade(short_code(page))) == "invalid_grant"
    assert desk.http("GET", f"{BASE}/oauth/wait?request={short_code(page)}").status_code == 400
    desk.control("POST", "consents/AAAA-AAAA/allow", expect=404)
    assert desk.control("GET", f"consents/{short_code(page).lower().replace('-', ' ')}")["destination"] == "chat.test"
    assert chat.sent_back("deny") == {"from": "here", "error": "access_denied", "state": "a b&c", "iss": BASE}


def test_a_grants_profile_is_a_ceiling_that_the_person_can_move(desk, chat):
    (outside := desk.home / "outside.txt").write_text("private")
    desk.configure(profile="trusted")
    tokens, write = chat.connect(profile="read_only"), {"path": "a.txt", "content": "a"}
    assert chat.use(tokens, "write_file", **write).status_code == 403
    name = desk.control("GET", "grants")[0]["name"]
    desk.control("PUT", f"grants/{name}", profile="standard")
    assert chat.use(tokens, "write_file", **write).status_code == 200
    assert chat.use(tokens, "read_file", path=str(outside)).status_code == 403
    desk.control("PUT", f"grants/{name}", profile="trusted")
    assert chat.use(tokens, "read_file", path=str(outside)).status_code == 200
    desk.configure(profile="read_only")
    assert chat.use(tokens, "write_file", **write).status_code == 403


def test_a_code_needs_its_proof_and_a_replay_ends_its_grant(desk, chat):
    code = chat.sent_back()["code"]
    for wrong in ({"code_verifier": "w" * 43}, {"redirect_uri": "https://chat.test/other"}):
        assert error(chat.trade(code, **wrong)) == "invalid_grant"
    assert error(Connector(desk).trade(code)) == "invalid_grant"
    tokens = chat.trade(code, redirect_uri=BACK).json()
    assert (error(chat.trade(code, code_verifier="w" * 43)), chat.use(tokens).status_code) == ("invalid_grant", 200)
    assert (error(chat.trade(code)), chat.use(tokens).status_code) == ("invalid_grant", 401)


def test_a_reused_refresh_token_ends_the_grant(desk, chat):
    first = chat.connect()
    assert error(Connector(desk).renew(first)) == "invalid_grant"
    second = chat.renew(first).json()
    third = chat.renew(second).json()
    assert [chat.use(tokens).status_code for tokens in (first, second, third)] == [401, 200, 200]
    assert chat.use({"access_token": third["refresh_token"]}).status_code == 401
    assert error(chat.renew(first)) == error(chat.renew(third)) == "invalid_grant"
    assert chat.use(third).status_code == 401
    assert "token_reused" in [event["kind"] for event in desk.control("GET", "security-events")]


@pytest.mark.parametrize("stolen", ["spent", "twin"])
def test_a_client_may_refresh_twice_and_a_thief_is_still_found_out(chat, monkeypatch, stolen):
    first, now = chat.connect(), time.time()
    twins = [chat.renew(first).json() for _ in range(2)]
    assert [chat.use(tokens).status_code for tokens in twins] == [200, 200]
    monkeypatch.setattr(time, "time", lambda: now + 2 * grants.GRACE_SECONDS)
    kept = chat.renew(twins[0]).json() if stolen == "twin" else twins[0]
    monkeypatch.setattr(time, "time", lambda: now + 4 * grants.GRACE_SECONDS)
    assert chat.use(kept).status_code == 200
    assert error(chat.renew(twins[1] if stolen == "twin" else first)) == "invalid_grant"
    assert chat.use(kept).status_code == 401


def test_doctor_points_to_cloudflare_until_a_request_arrives(desk, chat):
    def found():
        return checks.unused_grants(CheckContext(desk.services.state, desk.services.settings.current(), desk.services))

    tokens = chat.renew(chat.connect()).json()  # Cloudflare lets these through.
    (finding,) = found()
    assert "Block AI bots" in finding.fix and "AI Crawl Control" in finding.fix and "chat.test" in finding.detail
    chat.use(tokens)
    desk.restart()
    assert found() == []


def test_a_released_grant_keeps_its_tokens(home):
    refresh, now = (family := new_secret()) + "rest", time.time()
    with contextlib.closing(Database(home / "old.db")) as database:
        database.migrate("oauth", grants.MIGRATIONS[:1])
        hashes = map(digest, (family, refresh, "newest"))
        row = "oauth:a", "id", "A", "here", "standard", now, *hashes, now, digest("earlier"), now
        database.run(f"INSERT INTO oauth_grants VALUES ({', '.join('?' * len(row))})", *row)
        kept = grants.Grants(database)
        assert [kept.identify(token, "here").name for token in ("newest", "earlier")] == ["oauth:a"] * 2
        assert kept.get("oauth:a").is_used
        assert kept.identify(kept.refresh(refresh, "id", "here")["access_token"], "here").name == "oauth:a"


def test_tokens_are_for_one_address(desk, chat):
    other = {"resource": "https://other.test/mcp"}
    assert "invalid_target" in chat.visit(**other).text
    code = chat.sent_back()["code"]
    assert error(chat.trade(code, **other)) == "invalid_target"
    tokens = chat.trade(code, resource="HTTPS://Desk.test:443/").json()
    assert error(chat.renew(tokens, **other)) == "invalid_target"
    assert chat.use(tokens, base="http://127.0.0.1").status_code == 401
    assert desk.http("POST", f"{BASE}/mcp?ApiKey={tokens['access_token']}").status_code == 401
    desk.configure(public={"mode": "custom", "url": "https://other.test"})
    assert chat.use(tokens, base="https://other.test").status_code == 401
    assert chat.use(tokens).status_code == 421


def test_codes_and_tokens_expire(chat, monkeypatch):
    tokens, code, now = chat.connect(), chat.sent_back()["code"], time.time()
    monkeypatch.setattr(time, "time", lambda: now + max(grants.ACCESS_SECONDS, consents.SECONDS) + 1)
    assert (chat.use(tokens).status_code, error(chat.trade(code))) == (401, "invalid_grant")
    tokens = chat.renew(tokens).json()
    assert chat.use(tokens).status_code == 200
    monkeypatch.setattr(time, "time", lambda: now + grants.IDLE_SECONDS + 2 * grants.ACCESS_SECONDS)
    assert error(chat.renew(tokens)) == "invalid_grant"


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_revokes_its_own_grant_alone(desk, chat, kind):
    tokens = chat.connect()
    for client, status in ((Connector(desk), 200), (chat, 401)):
        revoked = client.post("revoke", data={"client_id": client.registered["client_id"], "token": tokens[kind]})
        assert (revoked.status_code, chat.use(tokens).status_code) == (200, status)


def test_a_client_with_a_secret_must_give_it(desk, chat):
    server = Connector(desk, token_endpoint_auth_method=None)
    name, secret = server.registered["client_id"], server.registered["client_secret"]
    code = server.sent_back()["code"]
    assert error(server.trade(code)) == "invalid_client"
    tokens = server.trade(code, client_secret=secret).json()
    form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    assert error(server.post("token", data=form, auth=(name, "wrong"))) == "invalid_client"
    assert error(server.post("token", data=form, headers={"Authorization": "Basic é".encode()})) == "invalid_client"
    assert server.post("token", data=form, auth=(name, secret)).status_code == 200


@pytest.mark.parametrize(
    "change",
    [
        {"redirect_uri": "https://chat.test/callback"},
        {"redirect_uri": BACK + "&more"},
        {"code_challenge_method": "plain"},
        {"code_challenge": ""},
        {"response_type": "token"},
        {"client_id": "<script>"},
        {"state": ["one", "two"]},
        {"state": "x" * 9000},
    ],
)
def test_a_bad_request_is_shown_and_never_redirected(chat, change):
    page = chat.visit(**change)
    assert (page.status_code, "location" in page.headers, "refresh" in page.headers) == (400, False, False)


@pytest.mark.parametrize(
    "address",
    ["http://chat.test/a", "javascript:alert(1)", "https://a.test/#x", "https://a.test\\@b.test", "/a", "https://[", 7],
)
def test_an_unsafe_redirect_is_not_registered(chat, address):
    assert error(chat.post("register", json={"redirect_uris": [address]})) == "invalid_redirect_uri"


def test_a_local_program_may_come_back_on_any_port_and_a_name_stays_text(desk, chat):
    local = Connector(desk, redirect_uris=["http://127.0.0.1:1/cb", "editor://done"], client_name="<b>$code\u202e</b>")
    page = local.visit(redirect_uri="http://127.0.0.1:2/cb")
    assert (page.status_code, "&lt;b&gt;$code" in page.text, "\u202e" in page.text) == (200, True, False)
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert local.visit(redirect_uri="editor://done").status_code == 200
    assert local.visit(redirect_uri="http://127.0.0.1:2.chat.test/cb").status_code == 400


def test_strangers_fill_nothing_and_push_out_no_one_who_was_let_in(desk, chat, monkeypatch):
    monkeypatch.setattr(applicants, "UNAPPROVED_KEPT", 3)
    monkeypatch.setattr(consents, "KEPT", 3)
    tokens, code = chat.connect(), chat.sent_back()["code"]
    for _ in range(6):
        Connector(desk).visit()
    assert desk.services.database.row("SELECT count(*) FROM oauth_clients")[0] == 4
    assert chat.renew(tokens).status_code == chat.trade(code).status_code == 200
    assert chat.post("register", json={"redirect_uris": [BACK], "logo_uri": "x" * 20_000}).status_code == 400


def test_public_traffic_is_limited_for_each_sender_and_local_clients_are_not(desk, chat):
    flooding, calm, local = chat.connect(), chat.connect(), {"access_token": desk.services.tokens.issue("local")}
    desk.configure(rate_limit_per_minute=6)
    assert [chat.use(flooding).status_code for _ in range(7)] == [200] * 6 + [429]
    assert 0 < int(chat.use(flooding).headers["retry-after"]) <= 60
    for attempt in (lambda: chat.use({"access_token": "wrong"}), lambda: chat.trade("wrong"), chat.visit):
        assert [attempt().status_code for _ in range(7)][-1] == 429
    assert chat.use(chat.renew(calm).json()).status_code == 200
    assert desk.http("GET", f"{BASE}/health", headers={"X-Forwarded-For": "203.0.113.9"}).status_code == 200
    assert {chat.use(local, base="http://127.0.0.1").status_code for _ in range(20)} == {200}
    assert chat.use({"access_token": "wrong"}, base="http://127.0.0.1").status_code == 401


def test_oauth_exists_only_at_the_public_address_and_no_auth_never_does(desk, chat):
    metadata = "/.well-known/oauth-authorization-server"
    assert desk.http("GET", f"http://127.0.0.1{metadata}").status_code == 404
    assert desk.http("GET", BASE + metadata, headers={"Origin": "https://site.test"}).status_code == 403
    desk.configure(allow_no_auth=True)
    assert desk.http("POST", f"{BASE}/mcp").status_code == 421
    assert desk.http("POST", "http://127.0.0.1/mcp").status_code == 401


@pytest.mark.needs("openssl")
def test_a_metadata_document_is_fetched_through_the_guard_and_checked(desk, chat, monkeypatch):
    certificate, key = certify(desk.home)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with contextlib.closing(Site(tls)) as site:

        def publish(path, status=200, **changes):
            url = f"https://localhost:{site.port}{path}"
            document = {"client_id": url, "client_name": "Hosted", "redirect_uris": [BACK]} | changes
            site.serve(path, json.dumps(document), status, location="/client.json")
            return Connector(desk, url)

        hosted = publish("/client.json")
        desk.configure(web={"allow_private": ["localhost"]})
        assert (hosted.visit().status_code, site.seen) == (400, [])

        desk.services.get(Authority).applicants.guard = Guard([], ["localhost"], ())
        assert hosted.use(hosted.renew(hosted.connect()).json()).status_code == 200
        assert (hosted.visit(redirect_uri="https://other.test").status_code, len(site.seen)) == (400, 1)
        for other in (
            publish("/claims.json", client_id=hosted.registered["client_id"]),
            publish("/moved.json", 302),
            publish("/large.json", padding="x" * 20_000),
            publish("/keyed.json", token_endpoint_auth_method="private_key_jwt"),
            publish("/"),
        ):
            assert other.visit().status_code == 400
