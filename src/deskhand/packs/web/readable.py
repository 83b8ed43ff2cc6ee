"""A page as Markdown, without what a reader would skip."""

import contextlib
from urllib.parse import urljoin

UNREAD = "script, style, noscript, template, svg, iframe, nav, [hidden]:not([hidden=until-found]), [aria-hidden=true]"
HTML_LIMIT = 2_000_000


def markdown(html: str, address: str) -> str:
    from bs4 import BeautifulSoup

    from deskhand.base.markup import markdown_of

    page = BeautifulSoup(html[:HTML_LIMIT], "lxml")
    for element in page.select(UNREAD):
        element.extract()
    title = page.title.extract().get_text(strip=True) if page.title else ""
    if base := page.find("base", href=True):
        with contextlib.suppress(ValueError):
            address = urljoin(address, str(base["href"]))
    for element in page.select("a[href], img[src]"):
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
