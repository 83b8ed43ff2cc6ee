"""One file's history, among 100,000 changes."""

import contextlib
import time

from deskhand.base.database import Database
from deskhand.journal.records import Author, Origin, Progress, Records, Transaction
from deskhand.journal.steps import Kind, Node, Put, Rename
from timing import check, median_ms, report, scratch

COUNT = 100_000


def fill(desk):
    """Every tenth change is to one busy file. Another is changed now and then, and is renamed halfway."""
    node = Node(Kind.FILE, 0o644, 10, 1, "0" * 64)
    with contextlib.closing(Database(desk.state / "deskhand.db")) as database:
        records, began = Records(database), time.time() - 3600
        for n in range(COUNT):
            rare = "old.md" if n < COUNT // 2 else "new.md"
            name = rare if n % 5000 == 1 else "busy.md" if n % 10 == 0 else f"src/{n % 200}/{n % 7000}.py"
            step = Put(f"{desk.work}/{name}", node, node._replace(size=11))
            step = Rename(f"{desk.work}/old.md", f"{desk.work}/new.md") if n == COUNT // 2 else step
            change = Transaction(
                Author("edit_file", "stdio", "s"), Origin.CHANGE, Progress.COMMITTED, at=began + n / 100
            )
            records.begin(change, [step], durable=False)


def main():
    with scratch() as desk:
        fill(desk)
        agent = desk.agent()
        for name, words in (("new.md", "a file that was renamed"), ("busy.md", "a file with 10,000 changes")):

            def history(name=name):
                check(len(agent.ok("history", path=name)["transactions"]) == 20)

            report(f"The history of {words}", median_ms(history, 30), "ms", 50)


if __name__ == "__main__":
    main()
