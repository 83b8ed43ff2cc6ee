"""The Documents page, with an agent beside it."""

import contextlib

from support.dashboard import open_page
from support.disk import put, until

PLAN = "# Plan 😀\n\nShip in May.\n\nThe budget is small.\n\nNotes:\n"
WITH_VIEW = """async (content, given) => {{
    const address = new URL('packs/documents/vendor/codemirror.js', document.querySelector('script').src)
    const view = (await import(address)).EditorView.findFromDOM(content)
    const text = view.state.doc.toString()
    {}
}}"""


class Editor:
    def __init__(self, page, installed, content=PLAN):
        self.page, self.agent = page, installed.agent(DESKHAND_LABEL="docs")
        self.file = put(installed.work / "plan.md", content)
        open_page(page, "Documents")
        self.agent.ok("workspace", action="open", filePath="plan.md")
        self.source, self.preview = page.get_by_label("Source", exact=True), page.get_by_label("Preview")
        self.shows(self.file.read_text())

    def text(self):
        """CodeMirror puts only the lines that are in view into the page."""
        return self.source.evaluate(WITH_VIEW.format("return text"))

    def shows(self, text):
        with contextlib.suppress(AssertionError):
            until(lambda: self.text() == text)
        assert self.text() == text, self.text()

    def holds(self, text):
        self.shows(text)
        until(lambda: self.text() == self.file.read_text() == text)  # Routes are served only while the page is asked.

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def select(self, words):
        script = """const anchor = text.indexOf(given)
            view.focus()
            const effects = view.constructor.scrollIntoView(anchor, {y: 'center'})
            view.dispatch({selection: {anchor, head: anchor + given.length}, effects})"""
        self.source.evaluate(WITH_VIEW.format(script), words)

    def go_to_end(self):
        self.source.focus()
        self.page.keyboard.press("ControlOrMeta+End")

    @contextlib.contextmanager
    def cut_off(self):
        """Typing does not arrive. The route stays afterwards, so that no request is out while routing changes."""
        is_cut = True
        self.page.route("**/typing", lambda route: route.abort() if is_cut else route.continue_())
        yield
        is_cut = False

    def key_down(self, **event):
        """For what another layout or browser sends."""
        self.page.context.new_cdp_session(self.page).send("Input.dispatchKeyEvent", {"type": "rawKeyDown", **event})

    def rewrite(self, old, new):
        """As an agent does: read, write, and start again if that was STALE."""

        def attempt():
            read = self.agent.ok("document", action="read")
            arguments = {"content": read["content"].replace(old, new), "expected_revision": read["revision"]}
            return not self.agent.begin("document", action="write", **arguments).result(30).get("isError")

        until(attempt)
