import re

import pytest
from starlette.requests import Request

from deskhand.server.control.assets import Assets
from support.disk import put


@pytest.fixture
def start(tmp_path):
    put(tmp_path / "shell/index.html", '<!-- preloads --><script src="/main.js"></script>')
    put(tmp_path / "shell/main.js", 'import { a } from "./a.js";\n')
    put(tmp_path / "shell/a.js", 'import {\n  b,\n} from "./b.js";\n')
    put(tmp_path / "shell/b.js", "export const b = 1;\n")
    put(tmp_path / "diary/page.js", 'import { a } from "/a.js";\nfetch("/api/diary");\n')
    return lambda: Assets(tmp_path / "shell", {"diary": tmp_path / "diary"})


def version_of(assets):
    return re.search(r"/v/(\w+)/main.js", assets.index(None).body.decode())[1]


def get(assets, version, path):
    return assets.file(Request({"type": "http", "path_params": {"version": version, "path": path}}))


def test_a_module_names_all_that_it_needs_by_version_and_is_cached(start):
    version = version_of(assets := start())
    page = get(assets, version, "packs/diary/page.js")
    named = re.findall(r'"(.*?)"', page.body.decode())
    assert set(named) == {f"/v/{version}/a.js", f"/v/{version}/b.js", "/api/diary"}
    assert "immutable" in page.headers["Cache-Control"]
    assert f'modulepreload" href="/v/{version}/b.js"' in assets.index(None).body.decode()
    assert get(assets, version, "../diary/page.js").status_code == 404
    assert get(start(), version, "b.js").status_code == 200


@pytest.mark.parametrize("restarts", [False, True])
def test_a_changed_file_is_never_served_under_the_old_version(start, tmp_path, restarts):
    old = version_of(assets := start())
    put(tmp_path / "shell/b.js", "export const b = 22;\n")
    assets = start() if restarts else assets
    assert [get(assets, old, path).status_code for path in ("b.js", "main.js")] == [410, 410]
    assert b"22" in get(assets, version_of(assets), "b.js").body
