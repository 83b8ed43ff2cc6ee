"""The dashboard in a real browser, failing on any fault that the page reports."""

import contextlib
import re

from support.disk import until
from support.installed import NPM_BIN

PAGES = (
    *("Overview", "Approvals", "Changes", "Sessions", "Documents", "Coherence", "Board", "Memory", "Recipes"),
    *("Schedules", "Jobs", "Browser", "Agents", "Health", "Activity", "Clients", "Servers", "Settings"),
)
KEEP_TOASTS = """window.toasted = []
addEventListener('DOMContentLoaded', () => {
    const note = (changes) => toasted.push(...changes.flatMap(one => [...one.addedNodes].map(node => node.textContent)))
    const toasts = document.getElementById('toasts')
    if (toasts) new MutationObserver(note).observe(toasts, {childList: true})
})"""


@contextlib.contextmanager
def dashboard(browser, installed, **options):
    installed.start()
    with browser.new_context(**options) as context:
        context.add_init_script(KEEP_TOASTS)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.goto(installed.json("dashboard")["url"])
        page.locator("nav[aria-busy=false]").wait_for(state="attached")
        yield page
        assert faults == [], faults


def open_page(page, title):
    page.locator("nav[aria-busy=false]").wait_for(state="attached")
    for name in (r"^Menu\b", "^Not in use"):
        if (folded := page.get_by_role("button", name=re.compile(name), expanded=False)).is_visible():
            folded.click()
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=title).click()
    page.get_by_role("heading", name=title, level=1).wait_for()
    page.locator(".page[aria-busy=false]").wait_for()


def toasted(page, pattern):
    """Wait until a toast has said this. It may have gone again by then."""
    until(lambda: any(re.search(pattern, text) for text in page.evaluate("toasted")), 60)


def click_again_once_changed(page, button, changed):
    """A double click whose second half comes just when the page has moved on, however long the machine takes for that.

    `changed` is a JavaScript condition. From then until the second click the page's timers stand still.
    """
    with timers_held(page, since="mouseup"):
        button.click()
        spot = page.evaluate("heldAt")
        until(lambda: page.evaluate(changed))
        page.mouse.click(*spot)


@contextlib.contextmanager
def timers_held(page, since=None):
    """No control that is settling gets done with it. Shorter timers, which the page needs to load, still run."""
    script = """(since) => {
        const {setTimeout: later, clearTimeout: cancel} = window, held = new Map()
        let holding = !since
        addEventListener(since, (event) => [holding, window.heldAt] = [true, [event.x, event.y]], {once: true})
        window.setTimeout = (work, ms) => {
            if (!(holding && ms > 250 && ms < 1000)) return later(work, ms)
            const id = later(() => {})
            held.set(id, work)
            return id
        }
        window.clearTimeout = (id) => held.delete(id) || cancel(id)
        window.release = () => {
            Object.assign(window, {setTimeout: later, clearTimeout: cancel})
            for (const work of held.values()) work()
        }
    }"""
    page.evaluate(script, since)
    yield
    page.evaluate("release()")


def serious_faults(page):
    page.evaluate((NPM_BIN.parent / "axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run({preload: false})")["violations"]
    return [(fault["id"], fault["nodes"][0]["html"]) for fault in found if fault["impact"] in ("serious", "critical")]
