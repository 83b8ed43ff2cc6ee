import pytest

from support.disk import put


def tabs(desk):
    return desk.ok("session", action="get_state")["windows"][0]["tabs"]


def test_a_new_document_is_saved_only_with_approval_and_never_over_a_file(desk):
    taken, tab = put(desk.work / "taken.md", "mine"), desk.ok("workspace", action="new")["tabId"]
    assert desk.ok("document", action="write", content="# New\n")["saved"] is False
    assert desk.ok("workspace", action="close", tabId=tab) == {"closed": False, "reason": "DIRTY"}
    assert desk.refused("workspace", action="save")["code"] == "INVALID_PATH"
    assert desk.refused("workspace", action="save_as", filePath="taken.md")["code"] == "INVALID_PATH"
    assert desk.approved("workspace", action="save_as", filePath="sub/new.md")["tabId"] == tab
    assert ((desk.work / "sub/new.md").read_text(), taken.read_text()) == ("# New\n", "mine")
    assert [(one["title"], one["dirty"]) for one in tabs(desk)] == [("new.md", False)]


def test_a_write_to_a_new_path_asks_as_save_as_does(desk):
    desk.approved("document", action="write", filePath="a.md", content="one")
    desk.configure(documents={"ask_to_save_as": False}).ok("document", action="write", filePath="b.md", content="")
    assert {path.name: path.read_text() for path in desk.work.iterdir()} == {"a.md": "one", "b.md": ""}


def test_save_as_leaves_the_old_file_and_keeps_the_tab(desk, paper):
    doc = paper(b"\xef\xbb\xbfold\r\n")
    doc.write("new\n", save=False)
    [before] = tabs(desk.configure(documents={"ask_to_save_as": False}))
    assert desk.ok("workspace", action="save_as", filePath="b.md")["tabId"] == before["id"]
    assert (desk.work / "b.md").read_bytes() == b"\xef\xbb\xbfnew\r\n"
    assert doc.call("read")["content"] == "old\n"


def test_unsaved_text_merges_with_a_change_to_the_file(desk, paper):
    doc = paper("one\ntwo\nthree\n")
    doc.write("ONE\ntwo\nthree\n", save=False)
    doc.path.write_text("one\ntwo\n3\n")
    doc.call("save", "workspace")
    assert doc.path.read_text() == "ONE\ntwo\n3\n"


def test_where_the_two_collide_the_person_chooses_and_both_are_kept(desk, paper):
    doc = paper("one\n")
    draft = doc.write("agent\n", save=False)
    doc.path.write_text("person\n")
    assert doc.refused("save", "workspace")["code"] == doc.refused("write", content="x")["code"] == "STALE"
    assert doc.call("close", "workspace")["reason"] == "DIVERGENT"
    doc.control("POST", "save", keep="file")
    assert doc.call("read")["content"] == doc.path.read_text() == "person\n"
    doc.restore(draft)
    assert doc.path.read_text() == "agent\n"


def test_closing_and_switching_respect_the_person(desk, paper):
    first, second = paper("1"), paper("2", "b.md")
    first.control("POST", "pin", pinned=True)
    assert first.call("close", "workspace", force=True)["reason"] == "PINNED"
    first.call("switch_tab", "workspace")
    first.type(0, 0, "x")
    assert second.refused("switch_tab", "workspace")["code"] == "BUSY"
    second.write("draft", save=False)
    assert second.call("close", "workspace", force=True)["closed"]
    assert second.call("read")["content"] == "2" and [one["title"] for one in tabs(desk)] == ["a.md"]


def test_a_tab_follows_its_renamed_file_and_a_deleted_one_is_not_brought_back(desk, paper):
    doc = paper("some text")
    doc.path.rename(moved := desk.work / "moved.md")
    assert desk.ok("document", action="read")["filePath"] == str(moved)
    moved.unlink()
    assert desk.refused("document", action="write", content="x")["code"] == "INVALID_PATH"
    assert not moved.exists()


def test_opening_a_workspace_only_leaves_a_request(desk):
    (other := desk.home / "other").mkdir()
    assert desk.refused("workspace", action="open_workspace", folderPath=str(other))["code"] == "outside_workspace"
    desk.approve(desk.waiting())
    assert desk.ok("workspace", action="open_workspace", folderPath=str(other))["folderPath"] == str(other)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("document", {"action": "write", "content": "draft"}),
        ("workspace", {"action": "save"}),
        ("workspace", {"action": "save_as", "filePath": "a.md"}),
    ],
)
def test_unsaved_text_brings_a_deleted_file_back_only_with_approval(desk, paper, tool, arguments):
    doc = paper("old")
    doc.write("draft", save=False)
    doc.path.unlink()
    assert desk.approved(tool, **arguments)["saved"] and doc.path.read_text() == "draft"


def test_past_64_tabs_another_is_refused_until_one_is_closed(desk):
    put(desk.work / "one-more.md", "text")
    *_, last = [desk.ok("workspace", action="new")["tabId"] for _ in range(64)]
    for asked in ({"action": "new"}, {"action": "open", "filePath": "one-more.md"}):
        refusal = desk.refused("workspace", **asked)
        assert (refusal["code"], "64 tabs are open. Close one" in refusal["message"]) == ("TAB_LIMIT", True)
    assert len(tabs(desk)) == 64
    desk.ok("workspace", action="close", tabId=last)
    assert desk.ok("workspace", action="open", filePath="one-more.md")["tabId"]
