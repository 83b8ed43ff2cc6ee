import base64
import contextlib
import gzip
import ssl
import subprocess
import threading

import pytest

from deskhand.outbound.guard import Guard
from support.disk import put
from support.site import Site


@pytest.fixture
def web(desk):
    return desk.configure(web={"allow_private": ["127.0.0.1"]})


def resolve_with(desk, monkeypatch, resolver):
    def guard(settings, *_):
        return Guard(settings.web.allow, settings.web.allow_private, (), resolver=resolver)

    monkeypatch.setattr(desk.services, "guard", guard)


def test_a_request_is_sent_as_given_and_a_failure_is_not_ok(web, site):
    done = web.ok("http_request", url=site.serve("/", "no", 422), method="post", headers={"X-A": "b"}, body={"c": 1})
    assert (done["ok"], done["status"], done["body"]) == (False, 422, "no")
    assert (site.seen[0].method, site.seen[0].headers["X-A"], site.seen[0].body) == ("POST", "b", b'{"c": 1}')
    assert site.seen[0].headers["Content-Type"] == "application/json"


def test_a_table_whose_end_tags_are_left_out_is_still_a_table(web, site):
    url = site.serve("/", "<table><tr><th>Item<th>Cost<tr><td>Train<td>84</table>", content_type="text/html")
    assert "| Train | 84 |" in web.ok("http_request", url=url, format="markdown")["body"]


def test_a_closed_host_leaves_a_request_whose_grant_writes_the_setting(desk, site):
    refusal = desk.refused("http_request", url=site.serve("/", "page"))
    assert "deskhand config add web.allow_private 127.0.0.1" in refusal["message"] and site.seen == []
    desk.approve(desk.waiting())
    assert desk.ok("http_request", url=site.url)["body"] == "page"


@pytest.mark.parametrize("url", ["file:///etc/hosts", "http://name:word@127.0.0.1/", "127.0.0.1", "http://[/"])
def test_only_plain_http_addresses_are_taken(web, url):
    assert web.refused("http_request", url=url)["code"] == "invalid_url"


@pytest.mark.parametrize("headers", [{"X-A": "b\r\nX-B: c"}, {"X A": "b"}, {"Host": "other.test"}])
def test_a_header_stays_one_header(web, site, headers):
    assert web.refused("http_request", url=site.url, headers=headers)["code"] == "invalid_arguments"


def test_a_redirect_is_checked_like_the_first_request(web, site):
    url = site.serve("/", status=307, location=f"http://localhost:{site.port}/inner")
    refusal = web.refused("http_request", url=url, method="POST")
    assert (refusal["code"], refusal["outcome"], len(site.seen)) == ("private_address", "completed", 1)


def test_credentials_do_not_follow_a_redirect_to_another_origin(web, site):
    with contextlib.closing(Site()) as other:
        url = site.serve("/", status=302, location=other.serve("/there", "arrived"))
        done = web.ok("http_request", url=url, headers={"X-Session": "mine", "Accept": "text/plain"})
    assert (done["body"], done["url"]) == ("arrived", f"{other.url}/there")
    assert (other.seen[0].headers["X-Session"], other.seen[0].headers["Accept"]) == (None, "text/plain")


def test_a_redirect_loop_ends(web, site):
    assert web.refused("http_request", url=site.serve("/", status=302, location="/"))["code"] == "too_many_redirects"


@pytest.mark.needs("openssl")
def test_the_connection_goes_to_the_checked_address_and_the_certificate_to_the_name(desk, monkeypatch):
    key, certificate, lookups = desk.home / "key.pem", desk.home / "certificate.pem", []
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site.test -addext subjectAltName=DNS:site.test"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))

    async def resolver(host):
        lookups.append(host)
        return ["127.0.0.1"]

    resolve_with(desk.configure(web={"allow_private": ["site.test", "other.test"]}), monkeypatch, resolver)
    with contextlib.closing(Site(tls)) as site:
        site.serve("/", "page")
        assert desk.ok("http_request", url=f"https://site.test:{site.port}/")["body"] == "page"
        assert desk.refused("http_request", url=f"https://other.test:{site.port}/")["code"] == "request_failed"
    assert lookups == ["site.test", "other.test"]
    assert [seen.headers["Host"] for seen in site.seen] == [f"site.test:{site.port}"]


def test_a_proxy_in_the_environment_is_not_used(web, site, monkeypatch):
    with contextlib.closing(Site()) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert web.ok("http_request", url=site.serve("/", "direct"))["body"] == "direct"
    assert proxy.seen == []


def test_a_long_body_is_paged_and_a_huge_one_is_capped(web, site):
    url = site.serve("/", text := "".join(f"línea {n}\n" for n in range(4000)))
    first = web.ok("http_request", url=url)
    assert first["body"] + web.ok("http_request", url=url, offset=first["next_offset"])["body"] == text
    done = web.ok("http_request", url=site.serve("/", gzip.compress(b"a" * 50_000_000), content_encoding="gzip"))
    assert done["truncated"] and "Only the start" in done["note"]


@pytest.mark.parametrize(("method", "outcome"), [("GET", "not_executed"), ("POST", "unknown")])
def test_a_timeout_says_whether_anything_may_have_happened(web, site, method, outcome):
    release = threading.Event()
    refusal = web.refused(
        "http_request", url=site.serve("/", lambda _: str(release.wait())), method=method, timeout_s=0.3
    )
    release.set()
    assert (refusal["code"], refusal["outcome"]) == ("timeout", outcome)


def test_html_comes_as_markdown_on_request(web, site):
    html = "<title>Café</title><script>x()</script><nav>Menu</nav><h2>Hours</h2><p>See <a href='/map'>the map</a>"
    url = site.serve("/", html.encode("cp1252"), content_type="text/html; charset=windows-1252")
    assert web.ok("http_request", url=url, format="markdown")["body"] == (
        f"# Café\n\n## Hours\n\nSee [the map]({site.url}/map)"
    )


def test_read_only_reads_and_does_not_send(web, site):
    web.configure(profile="read_only")
    assert web.ok("http_request", url=site.serve("/"))["ok"]
    assert web.refused("http_request", url=site.url, method="DELETE")["code"] == "profile_denied"


@pytest.mark.parametrize("place", ["url", "headers", "body"])
def test_sending_a_secret_asks_even_under_trusted_and_leaves_it_in_no_record(web, site, place):
    web.configure(profile="trusted")
    put(web.work / ".env", "DB_PASSWORD=correct9horse\n")
    web.ok("read_file", path=".env")
    encoded = base64.b64encode(b"correct9horse").decode()
    carrying = {"url": f"{site.url}/?q={encoded}", "headers": {"X-Note": encoded}, "body": encoded}
    arguments = {"url": site.serve("/"), "method": "POST", place: carrying[place], "idempotency_key": "first-try"}
    assert web.refused("http_request", **arguments)["code"] == "approval_required" and site.seen == []
    assert "[secret]" in web.waiting()["summary"]
    assert web.approved("http_request", **arguments)["ok"]
    assert "secret_outbound" in [event["kind"] for event in web.control("GET", "security-events")]
    stored = b"".join(file.read_bytes() for file in web.state.rglob("*") if file.is_file())
    assert b"correct9horse" not in stored and encoded.encode() not in stored
