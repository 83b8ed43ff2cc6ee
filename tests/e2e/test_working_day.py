"""A day's work under the default profile: clone, install, test, serve, commit, rebase and push, with few questions."""

import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.disk import put

pytestmark = [pytest.mark.slow, pytest.mark.linux, pytest.mark.needs("sandbox", "git", "curl")]


class GitOverHttp(BaseHTTPRequestHandler):
    """Git's own server program, as CGI."""

    def do_POST(self):
        path, _, query = self.path.partition("?")
        variables = {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "test"}
        variables |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        variables |= {"CONTENT_TYPE": self.headers["Content-Type"] or ""}
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        answer = subprocess.run(
            ["git", "http-backend"], input=body, env=os.environ | variables, capture_output=True, check=True
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

    def do_GET(self):
        self.do_POST()


@pytest.fixture
def remote(home):
    with ThreadingHTTPServer(("127.0.0.1", 0), GitOverHttp) as server:
        server.root = home / "forge"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/app.git"
        server.shutdown()


def python_project(home, site):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("sample.py", "")
        archive.writestr("sample-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1\n")
        archive.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("sample-1.dist-info/RECORD", "")
    address = site.serve("/sample-1-py3-none-any.whl", wheel.getvalue())
    site.serve("/simple/sample/", f'<a href="{address}">sample</a>', content_type="text/html")
    files = {"test_app.py": "import sample, unittest\nclass Test(unittest.TestCase):\n    def test(self): pass\n"}
    python, options = os.path.realpath(sys.executable), f"--disable-pip-version-check --index-url {site.url}/simple"
    install = f"{python} -m venv /tmp/venv && PIP_CONFIG_FILE=/dev/null /tmp/venv/bin/pip install {options} sample"
    return files, install, "/tmp/venv/bin/python -B -m unittest", "/tmp/venv/bin/python -u -m http.server 5173"


def javascript_project(home, site):
    manifest = {"name": "sample", "version": "1.0.0"}
    with tarfile.open(fileobj=(tarball := io.BytesIO()), mode="w:gz") as archive:
        archive.add(put(home / "package.json", json.dumps(manifest)), "package/package.json")
    release = manifest | {"dist": {"tarball": site.serve("/sample.tgz", tarball.getvalue())}}
    index = {"name": "sample", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    site.serve("/sample", json.dumps(index), content_type="application/json")
    serve = "require('http').createServer((_, out) => out.end('page')).listen(5173, () => console.log('Serving'))"
    scripts = {"test": "node -e \"require('sample/package.json')\"", "dev": "node serve.js"}
    files = {"package.json": json.dumps({"scripts": scripts, "dependencies": {"sample": "1"}}), "serve.js": serve}
    files[".npmrc"] = f"registry={site.url}\naudit=false\nupdate-notifier=false\npackage-lock=false\n"
    return files, "npm install", "npm test", "npm run dev"


@pytest.mark.parametrize("project", [python_project, pytest.param(javascript_project, marks=pytest.mark.needs("npm"))])
def test_a_days_work_meets_two_questions_and_no_dead_end(desk, site, remote, project):
    def person(script, folder):
        return subprocess.check_output(["bash", "-ec", script], cwd=folder, text=True)

    def run(command, **options):
        call = desk.begin("run_command", command=f"set -e; {command}", **{"cwd": "app"} | options)
        if call.exception(90):
            questions.append(call.exception().details["approval_id"])
            desk.control("POST", f"approvals/{questions[-1]}/approve", for_session=True)
            return run(command, **options)
        assert call.result().data["ok"] and "note" not in call.result().data, call.result().data
        return call.result().data["stdout"]

    questions, source = [], desk.home / "source"
    files, install, test, serve = project(desk.home, site)
    files |= {"index.html": "page", ".gitignore": "node_modules\n", ".vscode/settings.json": "{}"}
    for name, text in files.items():
        put(source / name, text)
    put(desk.home / ".gitconfig", "[user]\nname=T\nemail=t@example.invalid\n[init]\ndefaultBranch=main\n")
    person("git init -q; git add .; git commit -qm first; git clone -q --bare . ../forge/app.git", source)
    desk.configure(shell={"enabled": True, "readable": [sys.base_prefix]})

    run(f"git clone -q {remote}", cwd=".", network=True)
    run(install, network=True)
    run(test)
    job_id = desk.ok("start_background_job", command=serve, cwd="app")["job_id"]
    assert desk.ok("get_job_output", job_id=job_id, wait_for="Serving")["matched"]
    assert run("curl -sS localhost:5173") == "page"
    run("git switch -qc fix; echo fixed > fix.txt; git add -A; git commit -qm fix")
    person(
        "echo '{\"a\": 1}' > .vscode/settings.json; git commit -qam second; git push -q ../forge/app.git main", source
    )
    run("git fetch -q; git rebase -q origin/main; git push -qu origin fix", network=True)

    assert len(questions) == 2 and person("git status --short", desk.work / "app") == ""
    assert person("git diff --name-only main fix", desk.home / "forge/app.git") == "fix.txt\n"
    desk.approve(desk.waiting())
    assert (desk.work / "app/.vscode/settings.json").read_text() == '{"a": 1}\n'
