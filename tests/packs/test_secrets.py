"""Saving secrets, and using them in `http_request`."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from deskhand.base.errors import Invalid
from deskhand.gate.saved_secrets import Site, one_time_code
from deskhand.outbound.concealing import Concealer

VALUE = 'Tülip & "crocus"_42'


@pytest.fixture
def desk(desk):
    desk.services.saved_secrets.save("api2024key", ["127.0.0.1"], VALUE)
    return desk.configure(web={"allow_private": ["127.0.0.1", "localhost"]})


@pytest.mark.parametrize(
    ("saved", "url", "admitted"),
    [
        ("example.com", "https://example.com/a", True),
        ("Example.com.", "https://example.com:443", True),
        ("https://example.com/login", "https://example.com", True),
        ("bücher.example", "https://xn--bcher-kva.example", True),
        ("example.com", "http://example.com", False),
        ("example.com", "https://example.com:8443", False),
        ("example.com", "https://www.example.com", False),
        ("example.com", "https://example.com.other.test", False),
        ("http://nas.example", "http://nas.example", True),
        ("localhost", "http://localhost:3000", True),
        ("localhost:3000", "http://localhost:3001", False),
        ("localhost", "http://127.0.0.1", False),
    ],
)
def test_a_secret_is_for_one_origin(saved, url, admitted):
    assert Site.of(saved).admits(Site.of(url)) == admitted


@pytest.mark.parametrize("host", ["*", "*.example.com", "", "ftp://example.com", "a b", "example.com:port"])
def test_a_site_is_one_host(host):
    with pytest.raises(Invalid):
        Site.of(host)


@pytest.mark.parametrize(("at", "code"), [(59, "94287082"), (1111111109, "07081804"), (20000000000, "65353130")])
def test_codes_are_those_of_rfc_6238(at, code):
    key = base64.b32encode(b"12345678901234567890").decode()
    assert (one_time_code(f"otpauth://totp/x?secret={key}&digits=8", at), one_time_code(key.lower(), at)) == (
        code,
        code[2:],
    )


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.upper,
        quote,
        quote_plus,
        html.escape,
        lambda text: json.dumps(text)[1:-1],
        lambda text: text.encode().hex(),
    ],
)
def test_it_is_masked_however_it_is_spelled(spell):
    assert Concealer([("a", VALUE)]).text(f"<{spell(VALUE)}>") == "<[secret:a]>"


@pytest.mark.parametrize("user", ["", "a:", "ab:", "abc:"])
def test_it_is_masked_in_base64_and_where_a_text_was_cut(user):
    hidden = Concealer([("a", VALUE)])
    assert len(hidden.text(base64.b64encode((user + VALUE).encode()).decode()).replace("[secret:a]", "")) <= 6
    assert (hidden.text(f"{user}{VALUE[:9]}…"), hidden.text(VALUE[:5])) == (f"{user}[secret:a]…", VALUE[:5])


def test_a_request_carries_it_without_asking_and_its_echo_is_masked_on_every_page(desk, site):
    url = site.serve("/echo", lambda seen: seen.headers["Authorization"].encode("latin-1"))
    asked = {"url": url, "headers": {"Authorization": "Bearer {{secret:api2024key}}"}}
    assert desk.ok("http_request", **asked)["body"] == "Bearer [secret:api2024key]"
    assert desk.ok("http_request", **asked, offset=9)["body"] == "ecret:api2024key]"
    assert site.seen[0].headers["Authorization"].encode("latin-1").decode() == f"Bearer {VALUE}"
    body = desk.ok("http_request", url=url, auth={"username": "ops", "password": "{{secret:api2024key}}"})["body"]
    assert base64.b64decode(site.seen[-1].headers["Authorization"][6:]).decode() == f"ops:{VALUE}"
    assert body == "Basic b3BzOl[secret:api2024key]"


def test_it_is_dropped_at_a_redirect_and_refused_elsewhere(desk, site):
    other = f"http://localhost:{site.port}/other"
    site.serve("/other")
    named = {"User-Agent": "{{secret:api2024key}}"}
    auth = {"username": "ops", "password": "{{secret:api2024key}}"}
    desk.ok("http_request", url=site.serve("/", status=302, location=other), headers=named, auth=auth)
    assert (site.seen[1].headers["User-Agent"][:8], site.seen[1].headers["Authorization"]) == ("Deskhand", None)
    assert desk.refused("http_request", url=other, headers=named)["code"] == "secret_not_for_site"
    assert (
        desk.refused("http_request", url=site.url, method="POST", body="{{secret:api2024key}}")["code"]
        == "secret_not_here"
    )
    assert len(site.seen) == 2


def test_an_agents_own_server_is_not_given_it(desk, site, monkeypatch):
    monkeypatch.setitem(desk.services.runner.served, site.port, "a session")
    refusal = desk.refused("http_request", url=site.url, headers={"X-Key": "{{secret:api2024key}}"})
    assert (refusal["code"], site.seen) == ("secret_not_for_site", [])


def test_a_file_that_holds_it_is_masked_and_the_mask_is_never_written(desk):
    (desk.work / "notes.txt").write_text(f"word: {VALUE}\n")
    assert "crocus" not in json.dumps(desk.ok("read_file", path="notes.txt"))
    assert desk.refused("write_file", path="notes.txt", content="word: [secret:api2024key]")["code"] == "masked_value"
    assert desk.ok("secret_list")["secrets"] == [{"name": "api2024key", "hosts": ["127.0.0.1"], "totp": False}]


def test_the_person_saves_lists_and_removes_one(installed):
    told = installed.run("secret", "set", "shop", "--host", "example.com", "--host", "localhost", stdin=VALUE + "\r\n")
    assert "{{secret:shop}}" in told
    assert installed.json("secret", "list") == [
        {"name": "shop", "hosts": ["example.com", "localhost"], "totp": False, "place": "file"}
    ]
    assert json.loads((installed.state / "keys.json").read_text())["secret shop"]["value"] == VALUE
    installed.run("secret", "remove", "shop")
    assert "crocus" not in (installed.state / "keys.json").read_text()


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("escape", [quote, quote_plus])
def test_it_is_masked_in_an_address_that_other_addresses_carry(escape, depth):
    text = value = 'Tulip & crocus/é"42'
    for _ in range(depth):
        text = escape(text, safe="")
    assert Concealer([("shop", value)]).text(f"?next={text}&page=2") == "?next=[secret:shop]&page=2"


def test_it_is_masked_in_json_that_a_page_carries():
    value = 'Tulip & "crocus"\\é'
    for text in (html.escape(json.dumps(value)), json.dumps(json.dumps(value)), html.escape(html.escape(value))):
        assert "crocus" not in Concealer([("shop", value)]).text(text)
