"""A form and a long table, on the same Chromium and the same pages."""

import contextlib
import re
from urllib.parse import parse_qs

from servers import AGENT_BROWSER, PLAYWRIGHT, Row, in_turns, peer, text_of
from support.site import Site
from timing import check, scratch

BROWSER = {"allow_private": ["127.0.0.1"], "headless": True}
HTML = {"content_type": "text/html"}
TEXTS = ("First name", "Last name", "Company", "Street", "Town", "Phone", "Note", "Email")


def form_of(size):
    """Ten fields for each unit of size, and what to put in them."""
    page, values = "<!doctype html><title>Order</title><form method=post action=/order>", {}
    for suffix in [""] if size == 1 else [f" {letter}" for letter in "ABCDEFGHIJ"]:
        page += "".join(f'<p><label>{name}{suffix} <input name="{name}{suffix}"></label>' for name in TEXTS)
        page += f'<p><label>Size{suffix} <select name="Size{suffix}"><option>Small<option>Large</select></label>'
        page += f'<p><label><input type=checkbox name="Gift wrap{suffix}"> Gift wrap{suffix}</label>'
        values |= {name + suffix: f"My {name.lower()}" for name in TEXTS}
        values |= {f"Size{suffix}": "Large", f"Gift wrap{suffix}": True}
    return page + "<p><button>Place order</button></form>", values


def controls(snapshot):
    return re.findall(r'- (textbox|combobox|checkbox|button) "([^"]+)".*ref=(\w+)\]', snapshot)


def form(size):
    page, values = form_of(size)
    with (
        scratch(browser=BROWSER) as desk,
        contextlib.closing(Site()) as site,
        peer(PLAYWRIGHT, desk) as playwright,
        peer(AGENT_BROWSER, desk) as batched,
    ):
        url, _ = site.serve("/", page, **HTML), site.serve("/order", "<h1>Thank you</h1>", **HTML)
        tab = (agent := desk.agent()).ok("browser_do", url=url)["tab_handle"]

        def ordered():
            sent = parse_qs(next(seen for seen in site.seen if seen.method == "POST").body.decode())
            check(sent == {name: ["on" if value is True else value] for name, value in values.items()})
            site.seen.clear()

        def ours():
            pairs = list(values.items())
            fills = [{"type": "fill", "values": dict(pairs[at : at + 50])} for at in range(0, len(pairs), 50)]
            send = {"type": "click", "query": "Place order", "expect": {"text": "Thank you"}}
            done = agent.ok("browser_do", url=url, tab_handle=tab, actions=[*fills, send])
            check({action["outcome"] for action in done["actions"]} == {"confirmed"})
            ordered()

        def by_playwright():
            text_of(playwright, "browser_navigate", url=url)
            *fields, (_, _, button) = controls(text_of(playwright, "browser_snapshot"))
            filled = [
                {"target": ref, "name": name, "type": role, "value": "true" if role == "checkbox" else values[name]}
                for role, name, ref in fields
            ]
            text_of(playwright, "browser_fill_form", fields=filled)
            text_of(playwright, "browser_click", target=button)
            check("Thank you" in text_of(playwright, "browser_snapshot"))
            ordered()

        def by_batch():
            text_of(batched, "agent_browser_open", url=url)
            *fields, (_, _, button) = controls(text_of(batched, "agent_browser_snapshot"))
            verbs = {"textbox": "fill", "combobox": "select"}
            steps = [
                [verbs[role], f"@{ref}", values[name]] if role in verbs else ["check", f"@{ref}"]
                for role, name, ref in fields
            ]
            steps += [["click", f"@{button}"], ["wait", "--text", "Thank you"]]
            check('"success": false' not in text_of(batched, "agent_browser_batch", commands=steps, bail=True))
            ordered()

        try:
            mine, first, second = in_turns(15 if size == 1 else 5, ours, by_playwright, by_batch)
        finally:
            text_of(batched, "agent_browser_close")
    yield Row(f"A {10 * size}-field form", PLAYWRIGHT, mine, first, 0.5)
    yield Row(f"A {10 * size}-field form", AGENT_BROWSER, mine, second, 1)


def table(size):
    page = "<!doctype html><title>Stock</title><table>" + "".join(
        f"<tr><td>{n}<td><a href=/item/{n}>Item {n}</a><td>{n * 3} in stock<td><button>Edit {n}</button>"
        for n in range(500 * size)
    )
    with scratch(browser=BROWSER) as desk, contextlib.closing(Site()) as site, peer(PLAYWRIGHT, desk) as playwright:
        url, sizes = site.serve("/", page, **HTML), {}
        tab = (agent := desk.agent()).ok("browser_do", url=url)["tab_handle"]
        text_of(playwright, "browser_navigate", url=url)

        def observe(pipe, tool, **arguments):
            check("Edit 0" in (text := text_of(pipe, tool, **arguments)))
            sizes[pipe] = len(text.encode()) / 1000

        times = in_turns(
            15 if size == 1 else 5,
            lambda: observe(agent, "browser_observe", tab_handle=tab),
            lambda: observe(playwright, "browser_snapshot"),
        )
    yield Row(f"Observe a {500 * size:,}-row table", PLAYWRIGHT, *times, 0.1)
    yield Row(f"Observe a {500 * size:,}-row table", PLAYWRIGHT, sizes[agent], sizes[playwright], 0.06, "KB")
