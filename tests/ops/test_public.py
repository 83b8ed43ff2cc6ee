import contextlib
import os
import re
import signal
import stat

import pytest
from pydantic import ValidationError

from deskhand.base.errors import Invalid
from deskhand.base.settings import Public, Settings
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State
from deskhand.ops import public
from deskhand.relay import MESSAGE_LIMIT
from support.disk import snapshot, until
from support.installed import http
from support.public import Proxy, TunnelProgram, is_alive
from support.site import free_port

TOKEN = "eyJhIjoiMDEyMzQ1Njc4OSIsInQiOiJ0dW5uZWwiLCJzIjoic2VjcmV0In0="
needs_proxy = pytest.mark.needs("nginx", "openssl")


@pytest.fixture
def proxy(installed):
    with contextlib.closing(Proxy(installed.home / "proxy", port := free_port())) as proxy:
        installed.configure(port=port).environment["SSL_CERT_FILE"] = str(proxy.certificate)
        yield proxy


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("https://desk.example.com", "https://desk.example.com/mcp"),
        (" HTTPS://Desk.Example.com:443/mcp/ ", "https://desk.example.com/mcp"),
        ("https://bücher.example:8443/desk", "https://xn--bcher-kva.example:8443/desk/mcp"),
        ("https://[::1]:8443/mcp", "https://[::1]:8443/mcp"),
    ],
)
def test_an_address_is_kept_in_one_spelling(typed, kept):
    assert Public(url=typed).url == kept


@pytest.mark.parametrize(
    "typed",
    [
        *("http://a.example/mcp", "a.example", "https://a.example/mcp?ApiKey=1", "https://a.example/mcp#x", "https://"),
        *("https://me@a.example", "https://a.example:0", "https://a.example:70000", "https://a.example/../x"),
        *('https://a.example/"', "https://a..example"),
    ],
)
def test_other_addresses_are_refused(typed):
    with pytest.raises(ValidationError):
        Public(url=typed)


def test_ngroks_domain_stands_for_the_address():
    settings = Settings(public={"mode": "ngrok", "ngrok_domain": "https://desk.ngrok.example/"})
    assert public.endpoint(settings).url == "https://desk.ngrok.example/mcp"


@pytest.mark.parametrize(
    "pasted",
    [f" {TOKEN}\r\n", f"sudo cloudflared service install {TOKEN}", f"cloudflared tunnel run --token={TOKEN}"],
)
def test_a_token_is_taken_from_what_people_paste(tmp_path, pasted):
    public.save_token(state := State(tmp_path), pasted)
    assert public.token_file(state).read_text() == TOKEN
    assert stat.S_IMODE(public.token_file(state).stat().st_mode) == 0o600
    for wrong in ("", "short", f"{TOKEN} {TOKEN}"):
        with pytest.raises(Invalid):
            public.save_token(state, wrong)
    assert public.token_file(state).read_text() == TOKEN


def test_flags_that_could_not_work_save_and_start_nothing(installed):
    before, url = (installed.state / "settings.toml").read_bytes(), f"https://localhost:{free_port()}"
    TunnelProgram(installed, "cloudflared")
    for flags, cause in (
        (["--public-mode", "custom"], "--public-url"),
        (["--public-url", url], "--public-mode"),
        (["--public-mode", "custom", "--public-url", "http://localhost"], "https://"),
        (["--public-mode", "cloudflare", "--public-url", url], "credential cloudflare save"),
    ):
        assert cause in installed.run("start", *flags, expect=2)
    installed.environment["MCP_ALLOW_NO_AUTH"] = "true"
    assert "allow_no_auth" in installed.run("start", "--public-mode", "custom", "--public-url", url, expect=2)
    assert (installed.state / "settings.toml").read_bytes() == before
    installed.configure(public={"mode": "custom", "url": url})
    assert "allow_no_auth" in installed.run("start", expect=2)
    assert not installed.json("status", expect=1)["server"]["running"]


@needs_proxy
def test_a_tunnel_comes_back_follows_the_mode_and_ends_with_the_daemon(installed, proxy):
    ngrok, cloudflared = TunnelProgram(installed, "ngrok"), TunnelProgram(installed, "cloudflared")
    installed.environment["TUNNEL_TOKEN"] = "another-token"
    started = installed.json("start", "--ngrok", "--public-url", proxy.base)
    assert (started["public_endpoint"]["route"], started["public_endpoint"]["tunnel_running"]) == (True, True)
    first, upstream = ngrok.run(0), f"http://127.0.0.1:{started['server']['port']}"
    assert (first["upstream"], first["url"], first["inspect"]) == (upstream, proxy.base, "false")

    os.kill(first["pid"], signal.SIGKILL)
    second = ngrok.run(1)
    installed.run("credential", "cloudflare", "save", stdin=TOKEN)
    installed.run("start", "--public-mode", "cloudflare")
    third = cloudflared.run(0)
    assert (third["upstream"], is_alive(second["pid"])) == (upstream, False)
    assert not [word for word in third["words"] if TOKEN in word or word == "another-token"]
    until(lambda: "starting with [secret]" in (installed.state / "logs/cloudflared.log").read_text())
    holders = [path for path, (_, content) in snapshot(installed.state).items() if TOKEN.encode() in (content or b"")]
    assert list(map(str, holders)) == ["cloudflare-tunnel-token"]

    (installed.state / "cloudflare-tunnel-token").chmod(0o644)
    assert installed.json("status", expect=2)["state"] == "config_error"
    until(lambda: not is_alive(third["pid"]))
    installed.run("credential", "cloudflare", "save", stdin=TOKEN)
    fourth = cloudflared.run(1)
    os.kill(started["server"]["pid"], signal.SIGKILL)
    until(lambda: not is_alive(fourth["pid"]))


def test_a_tunnel_that_fails_says_why(installed):
    TunnelProgram(installed, "ngrok").path.with_suffix(".fail").touch()
    said = installed.run("start", "--ngrok", "--public-url", f"https://localhost:{free_port()}", expect=3)
    assert "authentication failed" in said
    assert installed.json("status", expect=2)["state"] == "degraded"
    assert installed.json("status", "--local-only")["state"] == "healthy"


def test_an_old_ngrok_is_named_as_such(installed):
    TunnelProgram(installed, "ngrok").path.with_suffix(".old").touch()
    assert "3.16" in installed.run("start", "--ngrok", "--public-url", f"https://localhost:{free_port()}", expect=3)


@needs_proxy
@pytest.mark.slow
def test_the_manuals_proxy_takes_what_deskhand_takes_and_logs_no_token(installed, proxy):
    installed.run("start", "--public-mode", "custom", "--public-url", proxy.base)
    token = installed.run("token", "new", "far").strip()
    start, end = b'{"path": "big.txt", "content": "' + b"x" * 16_000_000 + b'"', b"}"
    path, full = f"/api/v2/write_file?ApiKey={token}", start.ljust(MESSAGE_LIMIT - len(end)) + end
    assert proxy.request("POST", path, content=full).status_code == 200
    assert (installed.work / "big.txt").stat().st_size == 16_000_000
    assert proxy.request("POST", path, content=full + b" ").status_code == 413
    installed.run("stop")
    assert proxy.request("POST", path, content=b"{}").status_code == 502
    assert [log.name for log in (installed.home / "proxy").glob("*.log") if token in log.read_text()] == []


@needs_proxy
def test_a_proxy_that_passes_for_a_local_client_is_a_fault(installed):
    def without_headers(server):
        return re.sub("proxy_set_header .*", "", server)

    with contextlib.closing(Proxy(installed.home / "proxy", port := free_port(), without_headers)) as bare:
        installed.configure(port=port).environment["SSL_CERT_FILE"] = str(bare.certificate)
        assert "X-Forwarded-For" in installed.run(
            "start", "--public-mode", "custom", "--public-url", bare.base, expect=3
        )


@needs_proxy
def test_the_route_must_lead_to_this_deskhand_and_never_to_the_dashboard(installed, proxy, tmp_path):
    ports = installed.json("start", "--public-mode", "custom", "--public-url", proxy.base)["server"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(proxy.certificate))
        assert "something other" in public.probe(public.Endpoint(proxy.base), State(tmp_path))
    with contextlib.closing(Proxy(installed.home / "astray", ports["control_port"])) as astray:
        assert astray.request("GET", "/").status_code == 421
    assert http("GET", f"http://127.0.0.1:{ports['control_port']}/").status_code == 200


def test_the_public_variables_override_the_file(tmp_path):
    ngrok = {"MAC_MCP_PUBLIC_ENDPOINT_MODE": "ngrok", "NGROK_DOMAIN": "desk.ngrok.example"}
    custom = {"MAC_MCP_PUBLIC_ENDPOINT_MODE": "custom", "MAC_MCP_PUBLIC_URL": "https://desk.example/mcp"}
    found = [public.endpoint(SettingsFile(State(tmp_path), given).current()).url for given in (ngrok, custom)]
    assert found == ["https://desk.ngrok.example/mcp", "https://desk.example/mcp"]


def test_a_named_tunnel_needs_no_token(installed):
    cloudflared, url = TunnelProgram(installed, "cloudflared"), f"https://localhost:{free_port()}"
    installed.configure(public={"mode": "cloudflare", "url": url, "cloudflare_tunnel": "desk"}).agent()
    assert (cloudflared.run(0)["name"], cloudflared.run(0)["token_file"]) == ("desk", None)


def test_the_tunnel_token_can_live_elsewhere_and_agents_cannot_read_it_there(desk):
    path = desk.work / "new folder/tunnel-token"
    desk.configure(public={"cloudflare_token_file": str(path)})
    public.save_token(desk.services.state, "a" * 40)
    assert path.read_text() == "a" * 40 and path.stat().st_mode & 0o777 == 0o600
    assert desk.refused("read_file", path=str(path))["outcome"] == "not_executed"
