"""The ways through the sandbox's wall. Every server here is on loopback, so it is allowed as a private host."""

import io
import json
import os
import shlex
import socket
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from support.disk import Sleeper, put, until
from support.installed import http
from support.site import free_port

pytestmark = pytest.mark.needs("sandbox", "curl")
PYTHON = shlex.quote(sys.executable)


@pytest.fixture
def online(with_python):
    return with_python.configure(shell={"enabled": True, "network": True}, web={"allow_private": ["127.0.0.1"]})


def run(desk, command):
    done = desk.ok("run_command", command=command, network=True)
    assert done["ok"], done
    return done


def test_the_network_asks_unless_the_setting_is_on(online, site):
    arguments = {"command": f"curl -sS {site.serve('/', 'page')}", "network": True}
    assert online.ok("run_command", **arguments)["stdout"] == "page"
    online.configure(shell={"enabled": True})
    assert online.approved("run_command", **arguments)["stdout"] == "page"
    assert len(site.seen) == 2


def test_a_tunnel_is_made_for_https(online, site):
    assert run(online, f"curl -sS --proxytunnel {site.serve('/', 'page')}")["stdout"] == "page"


def test_a_private_host_is_refused_unless_it_is_named(online, site):
    done = online.ok("run_command", command=f"curl -fsS --noproxy '' http://localhost:{site.port}/", network=True)
    assert not done["ok"] and "deskhand config add web.allow_private localhost" in done["note"]
    assert site.seen == []


def test_going_around_the_proxy_reaches_nothing(online, site):
    assert online.ok("run_command", command=f"curl --noproxy '*' {site.url}", network=True)["exit_code"] == 7
    assert site.seen == []


def test_pip_installs_through_the_proxy(online, site):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("sample.py", "")
        archive.writestr("sample-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
        archive.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("sample-1.dist-info/RECORD", "")
    address = site.serve("/sample-1-py3-none-any.whl", wheel.getvalue())
    site.serve("/simple/sample/", f'<a href="{address}">sample</a>', content_type="text/html")
    options = f"--disable-pip-version-check --target lib --index-url {site.url}/simple"
    done = run(online, f"PIP_CONFIG_FILE=/dev/null {PYTHON} -m pip install {options} sample")
    assert "lib/sample.py" in done["changes"]["created"]


@pytest.mark.needs("npm")
def test_npm_installs_through_the_proxy(online, site):
    manifest = {"name": "sample", "version": "1.0.0"}
    with tarfile.open(fileobj=(tarball := io.BytesIO()), mode="w:gz") as archive:
        archive.add(put(online.home / "package.json", json.dumps(manifest)), "package/package.json")
    release = manifest | {"dist": {"tarball": site.serve("/sample.tgz", tarball.getvalue())}}
    index = {"name": "sample", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    site.serve("/sample", json.dumps(index), content_type="application/json")
    put(online.work / "package.json", "{}")
    run(online, f"npm install --no-audit --no-fund --no-update-notifier --registry {site.url} sample")
    assert (online.work / "node_modules/sample/package.json").exists()


@pytest.mark.needs("git")
def test_git_clones_through_the_proxy(online, site):
    origin = put(online.home / "origin/a.txt", "cloned").parent
    commit = "git -c user.name=test -c user.email=test@example.com commit -qm first"
    subprocess.run(
        f"git init -q && git add . && {commit} && git update-server-info", shell=True, cwd=origin, check=True
    )
    for file in filter(lambda path: path.is_file(), (origin / ".git").rglob("*")):
        site.serve(f"/origin/{file.relative_to(origin / '.git')}", file.read_bytes())
    assert "set_aside" not in run(online, f"git clone -q {site.url}/origin")
    assert (online.work / "origin/a.txt").read_text() == "cloned"


def test_a_jobs_port_is_open_inward_while_it_lives(online, site):
    put(online.work / "index.html", "served")
    port = free_port()
    command = f"curl -s {site.url}; {PYTHON} -u -m http.server --bind 127.0.0.1 {port}"
    job_id = online.ok("start_background_job", command=command, ports=[port])["job_id"]
    assert online.ok("get_job_output", job_id=job_id, wait_for="Serving")["matched"]
    assert [http("GET", f"http://127.0.0.1:{port}/").text for _ in range(3)] == ["served"] * 3
    assert site.seen == []
    assert online.refused("start_background_job", command="true", ports=[port])["code"] == "port_in_use"
    online.ok("stop_job", job_id=job_id)
    assert online.ok("start_background_job", command="true", ports=[port])["ok"]


@pytest.mark.linux
def test_a_sessions_commands_share_a_localhost_and_a_temp_folder_and_no_other_session_does(with_python):
    put(with_python.work / "index.html", "served")
    serve = f"echo note > /tmp/note; {PYTHON} -u -m http.server --bind 127.0.0.1 5173"
    job_id = with_python.ok("start_background_job", command=serve)["job_id"]
    assert with_python.ok("get_job_output", job_id=job_id, wait_for="Serving")["matched"]
    look = "cat /tmp/note; curl -s localhost:5173; id -u"
    assert with_python.ok("run_command", command=look)["stdout"] == f"note\nserved{os.getuid()}\n"
    assert with_python.agent(conversation="other").ok("run_command", command=look)["stdout"] == f"{os.getuid()}\n"


@pytest.mark.linux
def test_a_workspace_under_tmp_keeps_the_rest_of_tmp_between_commands(sandboxed):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        sandboxed.configure(workspaces=[str(put(Path(folder, "work/a")).parent)])
        sandboxed.ok("start_background_job", command=f"echo kept > /tmp/note; touch begun; {Sleeper()}")
        until(Path(folder, "work/begun").exists)
        assert sandboxed.ok("run_command", command="cat /tmp/note")["stdout"] == "kept\n"


def test_a_command_without_the_network_cannot_use_the_proxy_of_one_that_has_it(online, site):
    online.ok("start_background_job", command=f"echo ${{http_proxy##*@}} > proxy; {Sleeper()}", network=True)
    proxy = until(lambda: (online.work / "proxy").exists() and (online.work / "proxy").read_text().strip())
    assert not online.ok("run_command", command=f"curl -fx {proxy} {site.serve('/', 'page')}")["ok"]
    assert site.seen == []


def test_one_port_of_a_private_host_is_allowed_beside_the_sessions_own_server(online, site):
    online.configure(web={"allow_private": [f"localhost:{site.port}"]})
    put(online.work / "index.html", "own ")
    serve = f"{PYTHON} -u -m http.server --bind 127.0.0.1 {(port := free_port())}"
    job_id = online.ok("start_background_job", command=serve, ports=[port])["job_id"]
    assert online.ok("get_job_output", job_id=job_id, wait_for="Serving")["matched"]
    assert run(online, f"curl -sS localhost:{port} {site.serve('/', 'page')}")["stdout"] == "own page"
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = online.ok("run_command", command=f"curl -f 127.0.0.1:{other.getsockname()[1]}", network=True)
        assert f"web.allow_private 127.0.0.1:{other.getsockname()[1]}" in done["note"]
    assert online.ok("http_request", url=f"http://localhost:{port}/")["body"] == "own "
    assert online.control("GET", "sessions")[0]["marked_by"] is None
    online.ok("http_request", url=site.url)
    assert online.control("GET", "sessions")[0]["marked_by"]


def test_the_question_names_the_private_host_that_the_command_needs(sandboxed, site):
    arguments = {"command": f"curl -sS {site.serve('/', 'page')}", "network": True}
    sandboxed.refused("run_command", **arguments)
    assert f"127.0.0.1:{site.port}" in sandboxed.waiting()["reason"]
    assert sandboxed.approved("run_command", **arguments)["stdout"] == "page"


def test_a_remote_over_ssh_is_refused_before_anyone_is_asked(sandboxed):
    put(sandboxed.work / ".git/config", '[remote "origin"]\n\turl = git@example.invalid:a/b.git\n')
    assert (
        sandboxed.refused("run_command", command="git push -u origin main", network=True)["code"] == "needs_unconfined"
    )
    assert sandboxed.control("GET", "approvals") == []
