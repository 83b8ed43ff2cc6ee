"""A page as Markdown, without what a reader would skip."""

import re
from urllib.parse import urljoin

UNREAD = "script, style, noscript, template, svg, iframe, nav, footer, [hidden], [aria-hidden=true]"
HTML_LIMIT = 2_000_000


def markdown(html: str, address: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html[:HTML_LIMIT], "lxml")
    title = page.title.get_text(strip=True) if page.title else ""
    for element in page.select(f"title, {UNREAD}"):
        element.extract()
    for element in page.select("a[href], img[src]"):
        target = str(element[attribute := "href" if element.name == "a" else "src"])
        try:
            element[attribute] = "" if target.startswith(("data:", "javascript:")) else urljoin(address, target)
        except ValueError:
            element[attribute] = ""
    converter = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False, table_infer_header=True)
    try:
        text = converter.convert_soup(page)
    except (RecursionError, ValueError):  # Thousands of tags that were never closed, or a list that starts at ½.
        text = page.get_text("\n")
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return f"# {title}\n\n{text}" if title and title not in text[:500] else text
