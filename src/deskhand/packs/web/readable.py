"""A page as Markdown, without what a reader would skip."""

import contextlib
from typing import TYPE_CHECKING
from urllib.parse import urljoin

if TYPE_CHECKING:
    from bs4 import Tag

UNREAD = ("script", "style", "noscript", "template", "svg", "iframe", "nav")
HTML_LIMIT = 2_000_000


def _is_unread(element: "Tag") -> bool:
    """No CSS selector is used here: their parser fails on Debian 12's Python."""
    is_hidden = element.get("hidden") not in (None, "until-found") or element.get("aria-hidden") == "true"
    return is_hidden or element.name in UNREAD


def markdown(html: str, address: str) -> str:
    from bs4 import BeautifulSoup

    from deskhand.base.markup import markdown_of

    page = BeautifulSoup(html[:HTML_LIMIT], "lxml")
    for element in page.find_all(_is_unread):
        element.extract()
    title = page.title.extract().get_text(strip=True) if page.title else ""
    if base := page.find("base", href=True):
        with contextlib.suppress(ValueError):
            address = urljoin(address, str(base["href"]))
    for element in (*page.find_all("a", href=True), *page.find_all("img", src=True)):
        target = str(element[attribute := "href" if element.name == "a" else "src"])
        try:
            element[attribute] = "" if target.startswith(("data:", "javascript:")) else urljoin(address, target)
        except ValueError:
            element[attribute] = ""
    for formula in page.find_all("math"):
        if source := formula.find("annotation", encoding="application/x-tex"):
            formula.replace_with(f"${source.get_text().strip()}$")
    try:
        text = markdown_of(page)
    except (RecursionError, ValueError):  # Thousands of tags that were never closed, or a list that starts at ½.
        text = "\n".join(page.stripped_strings)
    return f"# {title}\n\n{text}" if title and title not in text[:500] else text
