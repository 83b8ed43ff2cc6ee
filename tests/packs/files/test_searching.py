import pytest

from deskhand.packs.files import listing
from support.disk import put


def paths(result):
    return [entry["path"] for entry in result.get("entries", result.get("matches"))]


def every_page(desk, tool, key, **arguments):
    pages = [desk.ok(tool, **arguments)]
    while pages[-1]["page"]["has_more"]:
        pages.append(desk.ok(tool, **arguments, cursor=pages[-1]["page"]["next_cursor"]))
    return [item for page in pages for item in page[key]]


@pytest.fixture
def project(desk):
    put(desk.work / "src/main.py", "def main():\r\n    print('Café')\r\n")
    put(desk.work / "src/deep/Notes.MD", "a.b (c)\nmain street")
    put(desk.work / ".gitignore", "ignored.txt\n")
    put(desk.work / "ignored.txt", "main\n")
    put(desk.work / "wide.txt", "the main café\n".encode("utf-16"))
    put(desk.work / "legacy.txt", "Le café où j'ai déjeuné était fermé, à côté du théâtre.\n".encode("cp1252"))
    put(desk.work / "binary.bin", b"main\0\x01")
    put(desk.work / "node_modules/lib/main.js", "main\n")
    return desk


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.py", ["src/main.py"]),
        ("notes", ["src/deep/Notes.MD"]),
        ("src/*/*.md", ["src/deep/Notes.MD"]),
        ("**/*.{py,bin}", ["binary.bin", "src/main.py"]),
        ("node_modules/**/*.js", ["node_modules/lib/main.js"]),
    ],
)
def test_files_are_found_by_glob_or_part_of_a_name(project, pattern, found):
    assert paths(project.ok("find_files", pattern=pattern)) == found


def test_a_glob_reaches_into_a_folder_named_with_brackets(desk):
    for name in ("app/[id]/page.tsx", "app/d/page.tsx", "app/new/page.tsx"):
        put(desk.work / name)
    assert paths(desk.ok("find_files", pattern="app/[id]/*.tsx")) == ["app/[id]/page.tsx", "app/d/page.tsx"]


def test_a_file_with_no_extension_is_included_by_its_name(desk):
    for name in ("Dockerfile", "web.dockerfile", "a.py"):
        put(desk.work / name, "hit")
    found = desk.ok("search_files", pattern="hit", include_extensions=["Dockerfile"])
    assert paths(found) == ["Dockerfile", "web.dockerfile"]


def test_a_pattern_across_lines_is_told_why_it_found_nothing(desk):
    put(desk.work / "a.txt", "one\ntwo\n")
    for pattern in ("one\ntwo", r"one\ntwo"):
        assert "Each line is matched by itself" in desk.ok("search_files", pattern=pattern)["note"]


def test_a_search_by_name_says_what_it_skipped(project):
    assert project.ok("find_files", pattern="*.js")["skipped"] == ["node_modules"]
    assert paths(project.ok("find_files", pattern="*.js", include_ignored=True)) == ["node_modules/lib/main.js"]


@pytest.mark.needs("rg")
@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "main"}, ["ignored.txt", "src/deep/Notes.MD", "src/main.py", "wide.txt"]),
        ({"pattern": "CAFÉ"}, ["legacy.txt", "src/main.py", "wide.txt"]),
        ({"pattern": "Café", "case_sensitive": True}, ["src/main.py"]),
        ({"pattern": r"\):$"}, ["src/main.py"]),
        ({"pattern": "a.b (c", "literal": True}, ["src/deep/Notes.MD"]),
        ({"pattern": "(?<=def )main"}, ["src/main.py"]),
        ({"pattern": "main", "include_extensions": ["md"]}, ["src/deep/Notes.MD"]),
    ],
)
def test_the_results_are_the_same_with_and_without_ripgrep(project, monkeypatch, arguments, found):
    with_it = project.ok("search_files", **arguments)
    monkeypatch.setattr(project.services, "find_program", lambda _: None)
    assert project.ok("search_files", **arguments) == with_it
    assert paths(with_it) == found


def test_a_limit_is_a_total_and_pages_hold_each_match_once(desk):
    for name in "abc":
        put(desk.work / name, "hit\n" * 5)
    assert len(desk.ok("search_files", pattern="hit", limit=7)["matches"]) == 7
    matches = every_page(desk, "search_files", "matches", pattern="hit", limit=4)
    assert [(match["path"], match["line"]) for match in matches] == [(name, n) for name in "abc" for n in range(1, 6)]


def test_a_large_folder_is_listed_in_bounded_pages(desk):
    names = [f"{n:04}{'x' * 100}" for n in range(700)]
    for name in names:
        put(desk.work / name)
    assert desk.ok("list_directory", limit=5000)["truncated"]
    assert [entry["path"] for entry in every_page(desk, "list_directory", "entries", limit=5000)] == names


def test_a_match_in_a_huge_line_is_shown_with_its_surroundings(desk):
    put(desk.work / "min.js", "x" * 5_000_000 + "needle" + "y" * 1000)
    (match,) = desk.ok("search_files", pattern="needle")["matches"]
    assert "xneedley" in match["text"] and len(match["text"]) < 400


def test_a_search_that_runs_out_of_time_says_so(project, monkeypatch):
    monkeypatch.setattr(listing, "SECONDS", -1)
    monkeypatch.setattr(project.services, "find_program", lambda _: None)
    for tool in ("search_files", "find_files"):
        done = project.ok(tool, pattern="main")
        assert done["truncated"] and "there may be more" in done["note"]


def test_a_bad_pattern_points_to_literal(desk):
    assert "`literal`" in desk.refused("search_files", pattern="a(")["message"]


def test_a_link_that_loops_is_not_followed(desk):
    put(desk.work / "a/hit.txt", "hit")
    (desk.work / "a/loop").symlink_to("..")
    assert paths(desk.ok("search_files", pattern="hit")) == paths(desk.ok("find_files", pattern="hit")) == ["a/hit.txt"]
    assert desk.ok("directory_tree")["tree"] == "a/\n  hit.txt\n  loop@"


def test_a_log_with_a_hole_in_it_is_searched_to_its_end(desk):
    put(desk.work / "a.log", b"line\n" * 5000 + bytes(100) + b"\nneedle\n")
    assert [match["line"] for match in desk.ok("search_files", pattern="needle")["matches"]] == [5002]


def test_what_was_not_searched_is_said(desk):
    put(desk.work / "a.bin", b"\0needle")
    put(desk.work / "node_modules/a.js", "needle")
    assert "node_modules" in desk.ok("search_files", pattern="needle")["note"]
    assert desk.refused("search_files", pattern="needle", path="a.bin")["code"] == "binary_file"


def test_list_directory_takes_a_pattern(desk):
    put(desk.work / "src/a.py")
    put(desk.work / "b.txt")
    assert [entry["path"] for entry in desk.ok("list_directory", pattern="*.py")["entries"]] == ["src/a.py"]
