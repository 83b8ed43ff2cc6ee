"""The editor under real keys and a real pointer."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from support.dashboard import dashboard, open_page, serious_faults, toasted
from support.disk import put, until
from support.editor import PLAN, Editor

pytestmark = pytest.mark.needs("chromium")
expect.set_options(timeout=20_000)
DIAGRAMS = (
    'flowchart LR\n  A[Draft] -->|on| B{"<b style=color:red>Ok?</b><img src=x onerror=a()>"}\n  style A fill:#f96',
    "sequenceDiagram\n  accTitle: Asking\n  Agent->>Person: May I?\n  Person-->>Agent: Yes",
    "classDiagram\n  Animal <|-- Duck\n  Animal : +int age",
    "stateDiagram-v2\n  [*] --> Open\n  Open --> [*]",
    "erDiagram\n  CUSTOMER ||--o{ ORDER : places",
    'pie\n  "Tea" : 3\n  "Coffee" : 5',
    "gantt\n  dateFormat YYYY-MM-DD\n  Build :a, 2026-01-01, 30d",
    "mindmap\n  root((Plan))\n    One\n    Two",
)


@pytest.fixture
def page(browser, installed):
    with dashboard(browser, installed, viewport={"width": 1500, "height": 900}) as page:
        yield page


def test_an_agent_writes_one_section_at_a_models_pace_while_the_person_types_in_another(page, installed):
    editor, typed = Editor(page, installed, "# Theirs\n\nRound 0.\n\n# Mine\n\n"), []

    def work():
        for turn in range(1, 6):
            read, before = editor.agent.ok("document", action="read", heading="Theirs"), len(editor.file.read_text())
            # It thinks for as long as it takes more of the person's typing to be saved.
            until(lambda before=before: len(editor.file.read_text()) > before, 60)
            revision = {"expected_revision": read["revision"]} if turn % 2 else {}
            editor.agent.ok("document", action="write", heading="Theirs", content=f"Round {turn}.", **revision)

    editor.go_to_end()
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(work)
        while not agent.done():
            typed.append(f"word{len(typed)} ")
            page.keyboard.type(typed[-1], delay=40)
            if len(typed) % 2 == 0:
                until(lambda: typed[-1] in editor.file.read_text())
        agent.result()
    editor.holds("# Theirs\n\nRound 5.\n\n# Mine\n\n" + "".join(typed))
    for _ in "".join(typed):
        page.keyboard.press("ControlOrMeta+z")
    editor.holds("# Theirs\n\nRound 5.\n\n# Mine\n\n")


def test_undo_outlasts_an_agents_edit_inside_the_last_typing(page, installed):
    editor = Editor(page, installed, "Start.\n")
    editor.go_to_end()
    page.keyboard.type("one two three")
    editor.holds("Start.\none two three")
    editor.rewrite("two", "2")
    editor.shows("Start.\none 2 three")
    for _ in range(13):
        page.keyboard.press("ControlOrMeta+z")
    editor.holds("Start.\n2")


def test_line_endings_outlast_cut_and_paste_and_undo(page, installed):
    editor = Editor(page, installed, mixed := b"one\r\ntwo\nthree\nfour\r\nfive\r\n")
    text = editor.text()
    editor.select("two\nthree\n")
    page.keyboard.press("Delete")
    until(lambda: editor.file.read_bytes() == b"one\r\nfour\r\nfive\r\n")
    page.keyboard.press("ControlOrMeta+z")
    editor.holds(text)
    assert editor.file.read_bytes() == mixed
    for key in "ax":
        page.keyboard.press(f"ControlOrMeta+{key}")
    editor.holds("")
    page.keyboard.press("ControlOrMeta+v")
    editor.holds(text)
    assert editor.file.read_bytes() == mixed


def test_enter_continues_no_list_in_code_or_maths_and_bold_leaves_punctuation_out(page, installed):
    editor = Editor(page, installed, "注意：很重要\n\n")
    editor.go_to_end()
    typed = "```diff\n- old\n+ new\n```\n\n```\n>>> 1 + 1\n2\n```\n\n$$\n- x\ny\n$$\n\n- a\nb"
    page.keyboard.type(typed)
    editor.select("注意：")
    page.keyboard.press("ControlOrMeta+b")
    editor.holds("**注意**：很重要\n\n" + typed.replace("\nb", "\n- b"))
    expect(editor.preview.locator("strong")).to_have_text("注意")


@pytest.mark.needs("npm:axe-core")
def test_find_and_replace_from_the_keyboard(page, installed):
    editor = Editor(page, installed, "cat, Cat and concat\n")
    page.keyboard.press("ControlOrMeta+f")
    page.keyboard.type("cat")
    page.get_by_label("Whole words").press("Space")
    page.get_by_role("textbox", name="Replace").press_sequentially("dog")
    assert serious_faults(page) == []
    page.get_by_role("button", name="Replace all").press("Enter")
    editor.holds("dog, dog and concat\n")


def test_what_is_dragged_over_in_the_preview_is_what_a_comment_quotes(page, installed):
    editor = Editor(page, installed, "# Top\n\nA [cat](cat.md) and *a* cat, then **the last cat** here.\n")
    box = editor.preview.locator("strong").bounding_box()
    page.mouse.move(box["x"] + 1, middle := box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, middle, steps=4)
    page.mouse.up()
    editor.press("Comments")
    expect(page.get_by_text("On “the last cat”")).to_be_visible()
    page.get_by_label("Comment", exact=True).fill("Which?")
    page.keyboard.press("Enter")
    [thread] = until(lambda: editor.agent.ok("comments", action="list")["comments"])
    assert thread["quote"] == "the last cat"


def test_a_long_document_is_coloured_followed_and_keeps_its_place(page, installed):
    text = "".join(f"## Part {number}\n\n" + "Some words to fill it. " * 13 + "\n\n" for number in range(1000))
    editor, last = Editor(page, installed, text), page.locator(".cm-line").filter(has_text="Part 999")
    editor.select("Part 999")
    expect(last.locator(".heading").last).to_be_in_viewport()
    expect(editor.preview.get_by_role("heading", name="Part 997")).to_be_in_viewport()
    page.keyboard.press("ControlOrMeta+Alt+m")
    page.keyboard.type("Why?\n")
    expect(quote := page.get_by_role("button", name="Part 999")).to_be_visible()
    editor.press("New document")
    editor.shows("")
    page.get_by_role("button", name="plan.md", exact=True).click()
    expect(last).to_be_in_viewport()
    editor.select("Part 1\n")
    expect(last).to_have_count(0)
    quote.click()
    expect(last).to_be_in_viewport()


def test_diagrams_are_drawn_as_images_and_the_libraries_load_only_where_they_are_needed(page, installed):
    def fetched():
        return " ".join(page.evaluate("performance.getEntriesByType('resource').map(one => one.name)"))

    open_page(page, "Coherence")
    assert "/vendor/" not in fetched()
    editor = Editor(page, installed)
    assert "codemirror" in fetched() and "diagram" not in fetched()
    editor.rewrite(PLAN, "".join(f"```mermaid\n{one}\n```\n\n" for one in (*DIAGRAMS, "flowchart LR\n  A -->")))
    expect(editor.preview.locator("figure").last).to_contain_text("This diagram cannot be drawn", timeout=120_000)
    expect(images := editor.preview.get_by_role("img")).to_have_count(len(DIAGRAMS))
    assert all(image.evaluate("image => image.naturalWidth") > 50 for image in images.all())
    assert "Draft" in images.first.get_attribute("src") and images.nth(1).get_attribute("alt") == "Asking"
    assert "TrustedHTML" in page.evaluate(
        "(() => { try { document.body.innerHTML = 'x' } catch (e) { return e.message } })()"
    )


@pytest.mark.needs("npm:axe-core")
def test_a_collision_is_settled_place_by_place_and_an_older_save_is_noticed(page, installed):
    editor = Editor(page, installed, text := "Ship in May.\n\nIt is small.\n\nTwo cats.\n\nThe end.\n")
    mine = text.replace("May", "June").replace("small", "tiny").replace("Two", "Three")
    editor.agent.ok("document", action="write", content=mine, save=False)
    editor.file.write_text(text.replace("May", "July").replace("small", "huge").replace("end", "close"))
    expect(places := page.get_by_role("list", name="Collisions").get_by_role("listitem")).to_have_count(2)
    expect(places.first.locator("mark")).to_have_text(["June", "July"])
    assert serious_faults(page) == []
    places.first.get_by_role("button", name="Keep mine").click()
    places.last.get_by_role("button", name="Take the file's").click()
    editor.holds(older := "Ship in June.\n\nIt is huge.\n\nThree cats.\n\nThe close.\n")

    editor.go_to_end()
    page.keyboard.type("A sentence of mine.")
    editor.holds(older + "A sentence of mine.")
    editor.file.write_text(theirs := older.replace("Ship", "Sail"))
    expect(page.get_by_text("saved this file without “A sentence of mine.”")).to_be_visible()
    editor.press("Bring it back")
    editor.holds(theirs + "A sentence of mine.")


def test_no_agent_takes_the_tab_while_the_caret_is_in_it_and_unsent_typing_outlasts_a_reload(page, installed):
    editor = Editor(page, installed)
    with page.expect_response("**/caret"):
        editor.source.click()
    put(installed.work / "other.md", "Other")
    assert editor.agent.ok("workspace", action="open", filePath="other.md")["focused"] is False
    with editor.cut_off():
        page.keyboard.type("Not yet sent")
        expect(page.get_by_text("Your latest typing is only in this page")).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.reload()
        editor.shows(PLAN + "Not yet sent")
    editor.holds(PLAN + "Not yet sent")


def test_another_window_that_opens_a_document_does_not_take_this_ones_typing(page, installed):
    editor, other = Editor(page, installed), put(installed.work / "other.md", "Other")
    with page.expect_response("**/caret"):
        editor.go_to_end()
    installed.control("POST", "documents/open", path=str(other))
    expect(page.get_by_role("button", name="other.md", exact=True)).to_be_visible()
    page.keyboard.type("Mine")
    editor.holds(PLAN + "Mine")
    assert other.read_text() == "Other"


def test_a_name_opens_that_very_file_and_a_dialog_starts_empty(page, installed):
    put(installed.work / "old-plan.md", "Old")
    editor = Editor(page, installed)
    for name in ("Release 1.2", "Second"):
        editor.press("New document")
        expect(page.get_by_text("Not in a file yet")).to_be_visible()
        editor.press("Save as")
        expect(page.get_by_label("Path")).to_have_value("")
        page.keyboard.type(f"{name}\n")
        expect(page.get_by_role("button", name=f"{name}.md", exact=True)).to_be_visible()
    editor.press("Open…")
    page.get_by_label("Find a document").press_sequentially("plan.md\n")
    editor.shows(PLAN)


def test_coherence_follows_outside_changes_shows_them_and_takes_one_accept(page, installed):
    agent, source = installed.agent(), put(installed.work / "source.md", "It is five.\n")
    for name in ("a.md", "b.md"):
        put(installed.work / name)
        agent.ok("document", action="read", filePath="source.md")
        agent.ok("document", action="write", filePath=name, content="Five.\n")
    open_page(page, "Coherence")
    expect(page.get_by_text("Nothing is out of date")).to_be_visible()
    source.write_text("It is six.\n")
    page.get_by_role("button", name="What changed").last.click()
    expect(page.locator("del, ins")).to_have_text(["five", "six"])
    page.get_by_role("button", name="Accept").first.dblclick(delay=100)
    toasted(page, "Accepted .*source.md")
    expect(page.get_by_role("button", name="Accept")).to_have_count(1)
    assert agent.ok("coherence", action="status")["open_items"] == 1
