import pytest
from playwright.sync_api import expect

from deskhand import host
from support.dashboard import dashboard, open_page, serious_faults
from support.disk import put, until
from support.editor import PLAN, Editor

pytestmark = pytest.mark.needs("chromium")
HOSTILE = "<img src=x onerror=alert(1)><script>alert(1)</script>"
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, installed):
    with dashboard(browser, installed, viewport={"width": 1500, "height": 900}) as page:
        yield page


def test_typing_while_an_agent_writes_then_commenting_keeping_and_reverting(page, installed):
    editor, typed = Editor(page, installed), "mine 中文 and more of mine"
    editor.go_to_end()
    page.keyboard.type(typed[:4])
    editor.rewrite("May", "June, after the audit")
    page.keyboard.type(typed[4:12], delay=15)
    editor.rewrite("small", "generous")
    page.keyboard.type(typed[12:], delay=15)
    editor.holds(both := PLAN.replace("May", "June, after the audit").replace("small", "generous") + typed)
    expect(editor.preview).to_contain_text(typed)

    editor.select("generous")
    editor.press("Comments")
    page.get_by_label("Comment", exact=True).fill("Says who?")
    page.keyboard.press("Enter")
    [thread] = until(lambda: editor.agent.ok("comments", action="list")["comments"])
    assert (thread["quote"], thread["messages"][0]["body"]) == ("generous", "Says who?")
    page.get_by_label("Reply").fill("half a thought")
    editor.agent.ok("comments", action="reply", commentId=thread["commentId"], body=HOSTILE, expectedCommentGen=1)
    expect(page.get_by_text(HOSTILE)).to_be_visible()
    expect(page.get_by_label("Reply")).to_have_value("half a thought")

    editor.press("Review")
    expect(page.get_by_role("heading", name="docs")).to_be_visible()
    page.get_by_role("listitem").filter(has_text="generous").first.get_by_role("button", name="Keep").click()
    expect(page.get_by_role("button", name="Undo keep")).to_be_visible()
    page.get_by_role("listitem").filter(has_text="audit").get_by_role("button", name="Revert").click()
    editor.holds(both.replace("June, after the audit", "May"))
    editor.press("Undo revert")
    editor.holds(both)


def test_typing_that_has_not_arrived_is_merged_with_edits_and_undo_takes_back_only_that(page, installed):
    editor = Editor(page, installed)
    with editor.cut_off():
        editor.select("small")
        page.keyboard.type("tiny")
        expect(page.get_by_text("Your latest typing is only in this page")).to_be_visible()
        editor.rewrite("# Plan", "# The new plan")
        editor.file.write_text(theirs := editor.file.read_text() + "From another editor.\n")
    editor.holds(theirs.replace("small", "tiny"))
    page.keyboard.type("!")
    editor.holds(theirs.replace("small", "tiny!"))
    for _ in range(6):
        page.keyboard.press("ControlOrMeta+z")
    editor.holds(theirs)


def test_refused_typing_is_not_called_saving_and_goes_through_once_it_is_mended(page, installed):
    editor, out = Editor(page, installed), []
    editor.select("May")
    page.keyboard.insert_text("June\0")
    expect(page.get_by_text("Not saved")).to_be_visible()
    page.route("**/typing", lambda route: route.continue_() if out else out.append(route))
    page.keyboard.insert_text("!")
    until(lambda: page.evaluate("0") or out)
    page.keyboard.press("Backspace")
    page.keyboard.press("Backspace")
    page.wait_for_timeout(300)  # A late selectionchange would send it again by itself.
    out[0].continue_()
    expect(page.get_by_text("Your latest typing")).to_be_hidden()
    editor.holds(PLAN.replace("May", "June"))


def test_an_agent_replaces_the_selection_and_a_version_is_restored(page, installed):
    editor = Editor(page, installed)
    editor.select("in May")

    def selected():
        return editor.agent.begin("selection", action="get").result(30).get("structuredContent", {}).get("text")

    until(lambda: selected() == "in May")
    editor.agent.ok("selection", action="set", content="soon")
    editor.holds(PLAN.replace("in May", "soon"))
    editor.press("History")
    editor.press("Show")
    editor.press("Restore before it")
    editor.holds(PLAN)


def test_a_comment_typed_right_after_its_shortcut_leaves_the_text_alone(page, installed):
    editor, waiting = Editor(page, installed), []
    editor.select("May")
    page.route("**/api/documents", lambda route: waiting.append(route))  # noqa: PLW0108
    page.keyboard.press("ControlOrMeta+Alt+m")
    page.keyboard.type("Sure?")
    editor.shows(PLAN)
    page.unroute("**/api/documents")
    page.keyboard.press("Enter")
    [thread] = until(lambda: editor.agent.ok("comments", action="list")["comments"])
    assert (thread["quote"], thread["messages"][0]["body"]) == ("May", "Sure?")


def test_lists_are_nested_and_words_stressed_from_the_keyboard(page, installed):
    editor = Editor(page, installed, "很重要的 word here\n\n1. one")
    editor.select("重要")
    for key, stressed in ("b", "**重要**"), ("i", "***重要***"), ("b", "*重要*"):
        page.keyboard.press(f"ControlOrMeta+{key}")
        editor.shows(f"很{stressed}的 word here\n\n1. one")
    expect(editor.preview.locator("em")).to_have_text("重要")
    editor.select("word ")
    page.keyboard.press("ControlOrMeta+b")
    editor.select("one")
    for key in "ArrowRight", "Enter", "Tab", "a", "Enter", "b", "Enter", "Shift+Tab", "c", "Escape", "Tab":
        page.keyboard.press(key)
    editor.holds("很*重要*的 **word** here\n\n1. one\n   1. a\n   2. b\n2. c")
    expect(editor.source).not_to_be_focused()


def test_shortcuts_work_in_any_layout_and_with_caps_lock(page, installed):
    editor, command = Editor(page, installed, "word"), 4 if host.MACOS else 2
    editor.select("word")
    for key, code, text in ("и", "KeyB", "**word**"), ("ζ", "KeyZ", "word"):
        editor.key_down(key=key, code=code, modifiers=command)
        editor.shows(text)
    editor.select("word")
    editor.key_down(key="i", code="KeyG", modifiers=command)  # Dvorak: the letter counts, not its place.
    editor.holds("*word*")
    editor.press("New document")
    editor.shows("")
    for key in "ы", "S":
        editor.key_down(key=key, code="KeyS", modifiers=command)
        page.get_by_role("dialog").press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_enter_that_ends_a_composition_in_safari_does_nothing_else(page, installed):
    editor, enter = Editor(page, installed, "- 你好"), {"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 229}
    editor.select("你好")
    editor.key_down(**enter)
    page.keyboard.press("ControlOrMeta+Alt+m")
    page.keyboard.type("很")
    editor.key_down(**enter)
    page.keyboard.type("好")
    page.keyboard.press("Enter")
    [thread] = until(lambda: editor.agent.ok("comments", action="list")["comments"])
    assert (thread["quote"], thread["messages"][0]["body"]) == ("你好", "很好")
    editor.holds("- 你好")


def test_a_new_document_is_written_ticked_saved_and_linked(page, installed):
    editor = Editor(page, installed)
    editor.press("New document")
    editor.shows("")
    expect(editor.source).to_be_focused()
    page.keyboard.type("- [ ] one\ntwo\n\n[[Plan]]")
    expect(editor.preview).to_contain_text("Plan")
    editor.preview.get_by_label("two").check()
    page.keyboard.press("ControlOrMeta+s")
    page.get_by_label("Path").fill("todo")
    page.keyboard.press("Enter")
    saved = installed.work / "todo.md"
    until(lambda: saved.exists() and saved.read_text() == "- [ ] one\n- [x] two\n\n[[Plan]]")
    editor.preview.get_by_role("link", name="Plan").click()
    editor.shows(PLAN)


@pytest.mark.needs("npm:axe-core")
@pytest.mark.parametrize(("scheme", "width"), [("light", 1500), ("dark", 390)])
def test_nothing_runs_and_every_panel_is_accessible(browser, installed, scheme, width):
    with dashboard(browser, installed, color_scheme=scheme, viewport={"width": width, "height": 900}) as page:
        editor = Editor(page, installed, f"{PLAN}\n{HOSTILE}\n\n- [ ] $x^2$ [a](b.md)\n\n|a|\n|-|\n|`b`|\n")
        expect(editor.preview).to_contain_text(HOSTILE)
        assert page.locator("main img, main script").count() == 0 and page.locator("msup").count() == 1
        put(source := installed.work / "source.md", "five")
        editor.agent.ok("document", action="read", filePath="source.md")
        editor.rewrite("May", "June")
        for panel, sign in (("Review", "Keep"), ("Comments", "Comment"), ("History", "Erase history")):
            editor.press(panel)
            expect(page.get_by_role("button", name=sign, exact=True)).to_be_visible()
            assert serious_faults(page) == [] and page.evaluate("document.documentElement.scrollWidth") <= width
        source.write_text("six")
        open_page(page, "Coherence")
        assert serious_faults(page) == []
        editor.press("Accept")
        expect(page.get_by_text("Nothing is out of date")).to_be_visible()


def test_an_edit_waits_for_the_input_method_and_leaves_the_view_where_it_was(page, installed):
    text = "".join(f"Paragraph {number} " + "**wraps** 中文，`on` " * 9 + "\n\n" for number in range(60))
    editor, keys = Editor(page, installed, text), page.context.new_cdp_session(page)
    editor.select("Paragraph 40")
    (line := page.locator(".cm-line").filter(has_text="Paragraph 41")).scroll_into_view_if_needed()
    keys.send("Input.imeSetComposition", {"text": "ni hao", "selectionStart": 6, "selectionEnd": 6})
    until(lambda: "ni hao" in editor.text())
    top = line.bounding_box()["y"]
    editor.rewrite("Paragraph 1 ", "New.\n\n" * 20)
    expect(page.get_by_role("button", name="Review 1")).to_be_visible()
    keys.send("Input.insertText", {"text": "你好吗"})
    editor.holds(text.replace("Paragraph 1 ", "New.\n\n" * 20).replace("Paragraph 40", "你好吗"))
    until(lambda: line.bounding_box()["y"] == pytest.approx(top, abs=30))
    assert not [
        path for path in installed.state.glob("store/**/*") if path.is_file() and b"ni hao" in path.read_bytes()
    ]
    page.keyboard.press("ControlOrMeta+z")
    editor.holds(text.replace("Paragraph 1 ", "New.\n\n" * 20))
