"""Between Deskhand and the internet, on loopback: a real TLS proxy, and stand-ins for the tunnel programs."""

import contextlib
import json
import re
import ssl
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil

from support.disk import until
from support.site import free_port

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/error.log;
events {{}}
http {{
  access_log {folder}/access.log;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  {server}
}}
"""
MANUAL = Path(__file__).parents[2] / "docs/remote.md"
# It takes only the flags that the vendor documents, as the real program does.
TUNNEL = """#!{python}
import argparse, json, os, pathlib, sys, time
flags = argparse.ArgumentParser(allow_abbrev=False)
commands = flags.add_subparsers(required=True)
if sys.argv[0].endswith("ngrok"):
    run = commands.add_parser("http")
    run.add_argument("upstream")
    run.add_argument("--url"), run.add_argument("--log"), run.add_argument("--inspect", choices=["true", "false"])
else:
    tunnel = commands.add_parser("tunnel")
    tunnel.add_argument("--no-autoupdate", action="store_true")
    run = tunnel.add_subparsers(required=True).add_parser("run")
    run.add_argument("name", nargs="?"), run.add_argument("--url", dest="upstream"), run.add_argument("--token-file")
if os.path.exists(sys.argv[0] + ".old"):
    sys.exit("ERROR:  unknown flag: --url\\n\\nUSAGE:\\n  ngrok http [address:port | port] [flags]")
given = vars(flags.parse_args())
if given.get("token_file"):
    print("starting with", pathlib.Path(given["token_file"]).read_text(), flush=True)
with open(sys.argv[0] + ".runs", "a") as runs:
    print(json.dumps(given | {{"pid": os.getpid(), "words": [*sys.argv, *os.environ.values()]}}), file=runs)
if os.path.exists(sys.argv[0] + ".fail"):
    sys.exit("ERROR: authentication failed")
time.sleep(600)
"""


def certify(folder):
    """A certificate for localhost that is its own authority, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command = ["openssl", "req", "-x509", *curve, *subject, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Proxy:
    """nginx, with TLS, in front of a port. It runs the manual's example, after `edit`."""

    def __init__(self, folder, upstream, edit=lambda server: server):
        folder.mkdir()
        self.certificate, key = certify(folder)
        self.trust, port = ssl.create_default_context(cafile=self.certificate), free_port()
        self.base = f"https://localhost:{port}"
        server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        for shown, here in (
            ("listen 443", f"listen 127.0.0.1:{port}"),
            ("desk.example.com", "localhost"),
            ("/etc/ssl/desk/fullchain.pem", self.certificate),
            ("/etc/ssl/desk/privkey.pem", key),
            (":8642", f":{upstream}"),
        ):
            assert shown in server
            server = server.replace(shown, str(here))
        (config := folder / "nginx.conf").write_text(NGINX.format(folder=folder, server=edit(server)))
        self._process = subprocess.Popen(["nginx", "-e", folder / "error.log", "-c", config])
        until((folder / "pid").exists)

    def request(self, method, path, **options):
        return httpx2.request(method, self.base + path, verify=self.trust, trust_env=False, timeout=60, **options)

    def close(self):
        self._process.terminate()
        self._process.wait()


@contextlib.contextmanager
def behind_proxy(installed, prefix=""):
    """The daemon, started, with a proxy of the person's own."""
    with contextlib.closing(Proxy(installed.home / "proxy", port := free_port())) as proxy:
        installed.environment["SSL_CERT_FILE"] = str(proxy.certificate)
        installed.configure(port=port, public={"mode": "custom", "url": proxy.base + prefix}).start()
        yield proxy


class TunnelProgram:
    def __init__(self, installed, name):
        (folder := installed.home / "programs").mkdir(exist_ok=True)
        self.path = folder / name
        self.path.write_text(TUNNEL.format(python=sys.executable))
        self.path.chmod(0o700)
        installed.environment["PATH"] = f"{folder}:{installed.environment['PATH']}"

    def runs(self):
        path = self.path.with_suffix(".runs")
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def run(self, number):
        return until(lambda: self.runs()[number:])[0]


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
