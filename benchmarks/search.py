"""Searching inside documents: the first time, when each is converted, and then from the cache."""

import os
import random
import sys
import time
from email.message import EmailMessage

import docx
import openpyxl
import psutil

from support.disk import put
from support.office import deck, opendocument, parts_of, pdf_of, saved, shape, zipped
from timing import check, median_ms, report, scratch

KINDS = ("docx", "pdf", "xlsx", "pptx", "docx", "pdf", "odt", "eml")
BLANK = parts_of(saved(docx.Document()))
LINES, NEEDLE = 200, "the harbour lease"


def document(kind, lines):
    """About five pages."""
    pages = [lines[at : at + 40] for at in range(0, len(lines), 40)]
    if kind == "docx":
        body = "".join(f"<w:p><w:r><w:t>{line}</w:t></w:r></w:p>" for line in lines).encode()
        return zipped(
            BLANK | {"word/document.xml": BLANK["word/document.xml"].replace(b"<w:body>", b"<w:body>" + body)}
        )
    if kind == "xlsx":
        made = openpyxl.Workbook()
        for number, line in enumerate(lines):
            made.active.append([number, line, number * 1.5])
        return saved(made)
    if kind == "eml":
        (mail := EmailMessage()).set_content("\n".join(lines))
        return bytes(mail)
    if kind == "pdf":
        return pdf_of(*(") Tj T* (".join(page) for page in pages), matrix="0.5 0 0 0.5")
    if kind == "pptx":
        return deck(*(shape(*page) for page in pages))
    return opendocument("text", "".join(f"<text:p>{line}</text:p>" for line in lines))


def measure(count, targets):
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randrange(2, 10))) for _ in range(5000)]
    with scratch() as desk:
        for number in range(count):
            lines = [" ".join(chance.choices(words, k=12)) for _ in range(LINES)]
            lines[-1] += f" {NEEDLE}" * (number < len(KINDS))
            kind = KINDS[number % len(KINDS)]
            put(desk.work / f"part{number % 50}/{number}.{kind}", document(kind, lines))
        os.sync()
        agent = desk.agent()
        agent.ok("list_directory")
        daemon = psutil.Process(desk.start()["pid"])
        idle, began, calls = daemon.memory_info().rss, time.perf_counter(), 1
        while agent.ok("search_files", pattern=NEEDLE).get("truncated"):
            calls += 1
        report(f"First search of {count:,} documents, in {calls} calls", time.perf_counter() - began, "s", targets[0])
        again = lambda: check(len(agent.ok("search_files", pattern=NEEDLE)["matches"]) == len(KINDS))  # noqa: E731
        report("The same again", median_ms(again, 5, 1), "ms", targets[1])
        report("Memory that the daemon gained", (daemon.memory_info().rss - idle) / 1e6, "MB")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (1, 10)):
        measure(500 * size, (30 * size, 300 * size))
