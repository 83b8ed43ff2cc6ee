import shutil

import pytest

from deskhand.host import programs
from deskhand.workspace import descriptors
from support.disk import put, snapshot


def test_a_path_outside_is_refused_however_it_is_spelled(desk):
    outside = put(desk.home / "work-other/a.txt", "outside")
    (desk.work / "link").symlink_to(outside.parent)
    (desk.work / "dangling").symlink_to(outside.with_name("new.txt"))
    for path in (str(outside), "../work-other/a.txt", "~/work-other/a.txt", "link/a.txt"):
        assert desk.refused("read_file", path=path)["code"] == "outside_workspace"
    assert desk.refused("write_file", path="dangling", content="x")["code"] == "outside_workspace"
    assert desk.ok("search_files", pattern="outside")["matches"] == []
    desk.configure(profile="trusted")
    assert desk.ok("read_file", path="link/a.txt")["content"] == "outside"


def test_a_workspace_reached_through_a_link_works_under_both_names(desk):
    (link := desk.home / "link").symlink_to(desk.work)
    desk.configure(workspaces=[str(link)])
    desk.ok("write_file", path=str(link / "a.txt"), content="a")
    assert desk.ok("read_file", path=str(desk.work / "a.txt"))["content"] == "a"


def test_a_missing_workspace_is_reported_and_stops_nothing(desk):
    desk.configure(workspaces=[str(desk.home / "unplugged"), str(desk.work)])
    assert desk.ok("get_system_info")["missing_workspaces"] == [str(desk.home / "unplugged")]
    assert desk.refused("write_file", path="a.txt", content="")["code"] == "workspace_missing"
    assert desk.ok("write_file", path=str(desk.work / "a.txt"), content="")["ok"]


def test_a_workspace_swapped_for_a_link_inside_another_gains_nothing(desk):
    put(desk.home / "private/a.txt")
    (desk.work / "inner").symlink_to(desk.home / "private")
    desk.configure(workspaces=[str(desk.work), str(desk.work / "inner")])
    assert desk.refused("read_file", path="inner/a.txt")["code"] == "outside_workspace"


def test_a_folder_swapped_for_a_link_after_the_check_fails_closed(home):
    checked = str(put(home / "work/folder/a.txt", "inside"))
    shutil.rmtree(home / "work/folder")
    (home / "work/folder").symlink_to(put(home / "outside/a.txt", "outside").parent)
    with pytest.raises(OSError, match=r"Not a directory|symbolic links"):
        descriptors.open_file(checked)


@pytest.mark.parametrize("profile", ["read_only", "standard", "trusted"])
def test_the_state_folder_is_protected_in_every_profile(desk, profile):
    desk.configure(profile=profile, workspaces=[str(desk.home)])
    assert desk.refused("read_file", path=".deskhand/settings.toml")["code"] == "protected_path"
    assert desk.ok("search_files", pattern="workspaces")["matches"] == []
    assert desk.ok("find_files", pattern="settings")["entries"] == []


@pytest.mark.parametrize("secret", [".ssh/id_ed25519", ".aws/credentials", ".claude.json", "app/config/.env"])
def test_no_tool_gets_a_secret_or_hidden_file_out(desk, secret):
    desk.configure(workspaces=[str(desk.home)], hidden=["**/.env"])
    put(desk.home / secret, "marker")
    (desk.work / "link").symlink_to(desk.home / secret)
    for path in (secret, secret.upper(), "work/link"):
        assert desk.refused("read_file", path=path)["code"] == "protected_path"
    for tool in ("copy_file", "move_file"):
        for source in (secret, secret.partition("/")[0]):
            assert desk.refused(tool, source=source, destination="work/out")["code"] == "protected_path"
    assert desk.ok("search_files", pattern="marker")["matches"] == []
    assert secret.rpartition("/")[2] not in desk.ok("directory_tree", depth=5)["tree"]
    assert set(snapshot(desk.work)) == {"link"}


@pytest.mark.parametrize(
    "path", [".git/hooks/pre-commit", "sub/.git/config", ".GIT/Config", ".envrc", ".vscode/tasks.json", ".mcp.json"]
)
def test_what_is_run_later_cannot_be_written_or_moved_into_place(desk, path):
    put(desk.work / "staged.txt")
    assert desk.refused("write_file", path=path, content="x")["code"] == "protected_path"
    assert desk.refused("move_file", source="staged.txt", destination=path)["code"] == "protected_path"
    desk.configure(profile="trusted")
    assert desk.ok("write_file", path=path, content="x")["ok"]


def test_a_folder_cannot_be_renamed_into_a_repository(desk):
    put(desk.work / "plain/hooks/pre-commit")
    assert desk.refused("move_file", source="plain", destination=".git")["code"] == "protected_path"


def test_a_workspace_itself_is_not_deleted(desk):
    assert desk.refused("delete_path", path=".", recursive=True)["code"] == "protected_path"


def test_no_program_is_taken_from_a_workspace(home, monkeypatch):
    program = put(home / "work/bin/only-here", "#!/bin/sh", 0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    assert programs.find("only-here", []) == str(program)
    assert programs.find("only-here", [str(home / "work")]) is None
