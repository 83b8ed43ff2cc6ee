"""Each page of the dashboard, with 100,000 calls recorded."""

import statistics

from support.browser import chromium
from support.dashboard import PAGES
from timing import SHELL, check, report, scratch

ADDRESSES = {"servers": "gateway"}


def main():
    with scratch(shell=SHELL) as desk, chromium() as browser:
        agent = desk.agent()
        for number in range(200):
            agent.ok("write_file", path=f"note{number}.txt", content="text")
        for _ in range(998):
            for answer in [agent.begin("get_file_info", path="note0.txt") for _ in range(100)]:
                answer.result()
        check(sum(day["calls"] for day in desk.control("GET", "usage").json()["days"]) == 100_000)
        page, address = browser.new_page(), desk.run("dashboard", "--print-url").strip()
        page.goto(address)
        # From the start of navigation until the page's data is drawn, by the browser's own clock.
        page.add_init_script("""new MutationObserver(() => {
            if (document.querySelector('.page[aria-busy=false]')) window.drawnAt ??= performance.now()
        }).observe(document, {subtree: true, childList: true})""")
        for name in map(str.lower, PAGES):
            times = []
            for _ in range(5):
                page.goto("about:blank")
                page.goto(address.partition("#")[0] + "#/" + ADDRESSES.get(name, name))
                page.get_by_role("heading", name=name, level=1).wait_for()
                page.locator(".page[aria-busy=false]").wait_for()
                times.append(page.evaluate("window.drawnAt"))
            report(f"Dashboard, {name}, with 100,000 calls recorded", statistics.median(times), "ms", 300)


if __name__ == "__main__":
    main()
