"""Coverage-guided fuzzing of the parsers that Deskhand has of its own: `benchmarks/run fuzz`.

Each may refuse its input with a ToolError. Any other exception, a broken promise, or ten seconds on one input fails.
A document's reader runs in a process that takes every exception for damage, so only the other two count for it.
"""

import asyncio
import contextlib
import datetime
import io
import json
import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["deskhand"], enable_loader_override=False):
    from deskhand.base import differences as lines
    from deskhand.base import paging, settings_file, times, words
    from deskhand.base.errors import ToolError
    from deskhand.base.settings import Public
    from deskhand.base.text import Encoding, compact
    from deskhand.gate import env_files
    from deskhand.gate.arguments import validate
    from deskhand.host.linux import entries
    from deskhand.ops import jsonc
    from deskhand.ops.client_files import ClientFile
    from deskhand.ops.releases import Manifest
    from deskhand.outbound import fetch, proxy, socks
    from deskhand.outbound.concealing import Concealer
    from deskhand.outbound.secrets import Secrets
    from deskhand.packs.agents.running import prompts
    from deskhand.packs.apps import moments
    from deskhand.packs.browser.actions import arguments as browser
    from deskhand.packs.browser.actions.keys import Key
    from deskhand.packs.desktop import actions as desktop
    from deskhand.packs.documents.settings import DocumentSettings
    from deskhand.packs.documents.text import cjk, edits, markdown, preview
    from deskhand.packs.documents.text.content import Content
    from deskhand.packs.documents.workflows import patches
    from deskhand.packs.files import notebook_cells, splice
    from deskhand.packs.files.converters import (  # noqa: F401 (imported here, they are instrumented)
        archives,
        mail,
        notebooks,
        opendocument,
        rtf,
        slides,
        word,
    )
    from deskhand.packs.files.converters.sheets import numbers, ods, xlsx  # noqa: F401
    from deskhand.packs.files.converters.sheets.addresses import Area
    from deskhand.packs.files.converters.writers import delimiters, formulas
    from deskhand.packs.files.converters.writers import markdown as written_markdown
    from deskhand.packs.gateway import importing
    from deskhand.packs.hooks import events
    from deskhand.packs.hooks.plain_commands import PlainWrites
    from deskhand.packs.memory.dayfile import DayFile, Entry
    from deskhand.packs.messenger.networks import matrix_events
    from deskhand.packs.plans import links, parameters, references
    from deskhand.packs.plans.steps import Plan
    from deskhand.packs.schedules import cron
    from deskhand.packs.shell import excerpts
    from deskhand.packs.skills import skill
    from deskhand.packs.web import readable
    from deskhand.sandbox.guards.git_config import sift
    from deskhand.server.oauth import applicants
    from deskhand.workspace import globs
    from support import office

SECONDS = 20
WORKFLOW = """\
name: CI # kept
on: [push]
jobs:
  a:
    steps:
      - run: |
          make
      - {uses: &x y}
"""


def saved(name, data):
    (path := Path(name).resolve()).write_bytes(data)
    return path


def client_config(text):
    with contextlib.suppress(ValueError):
        tree = jsonc.loads(text)
        if isinstance(tree, dict) and isinstance(tree.get("servers", {}), dict):
            added = jsonc.loads(text := jsonc.put(text, "servers", "deskhand", {"a": 1}))
            assert repr(added["servers"].pop("deskhand")) == "{'a': 1}"
            assert added.keys() == tree.keys() | {"servers"}
            assert "deskhand" not in jsonc.loads(jsonc.remove(text, "servers", "deskhand"))["servers"]


def toml_config(data):
    path = saved("config.toml", data)
    for entry in ({"command": "a"}, None):
        ClientFile(path, "servers").save(entry)
        assert ClientFile(path, "servers").entry == entry


def skill_file(data):
    compact(vars(skill.read(str(saved("SKILL.md", data))))).encode()


def desktop_entry(data):
    if entry := entries._parse(saved("a.desktop", data)):
        entry.with_files("a")


def git_config(data):
    kept = sift(data, b"", "/a/.git", bool).kept
    assert sift(kept, b"", "/a/.git", bool) == (kept, b"")


def document_file(data):
    text = (content := Content.of(data)).text.replace("a", "b") + "New.\n"
    assert content.holding(text).text == text


def matrix_event(text):
    """The server vouches for what is around the content."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        return
    if isinstance(content, dict):
        event = {"event_id": "$a", "sender": "@a:b", "content": content}
        for kind in matrix_events.SHOWN:
            related = [event | {"type": other} for other in ("m.reaction", matrix_events.POLL_RESPONSE)]
            matrix_events.message(event | {"type": kind}, "@me:b", None, related)
        matrix_events.membership(event | {"type": "m.room.member"})


def recipe(text):
    steps = validate(Plan, text).model_dump(mode="json", by_alias=True)["steps"]
    parameters.filled(parameters.with_placeholder(steps, "a", "name"), {"name": "b"})


def socks_request(data):
    async def read():
        (reader := asyncio.StreamReader()).feed_data(data)
        reader.feed_eof()
        await socks._request(reader, io.BytesIO())

    with contextlib.suppress(ValueError, asyncio.IncompleteReadError):
        asyncio.run(read())


def search_terms(text):
    words.wanted(text, set(words.terms(text)).__contains__)


def workflow(text):
    step = {"kind": "step.insert", "jobId": "a", "step": {"run": "true"}}
    patches.patched(text, [{"kind": "workflow.set", "path": "name", "value": "New"}, step])


def day_file(data):
    data = DayFile("2026-01-02.md", data).adding(Entry("mem_1", "A new fact"), "2026-01-02")
    assert "A new fact" in [entry.content for entry in DayFile("2026-01-02.md", data).entries.values()]


def document(text):
    for section in markdown.sections(text):
        markdown.with_section(text, section, "New.\n")
    cjk.transformed(text, "cjk-format", DocumentSettings())


def differences(text):
    old, _, new = text.partition("|")
    assert edits.applied(old, edits.between(old, new)) == new


def edit(text):
    data = text.encode()
    assert b"<>" in splice.replace(data, "word", "<>", 1, Encoding.of(data, "utf-8"))


def public_address(text):
    with contextlib.suppress(ValueError):
        assert Public(url=(url := Public(url=text).url)).url == url


def registration(text):
    with contextlib.suppress(applicants.OAuthError):
        for uri in applicants._read(applicants.Registration, text.encode()).redirect_uris:
            applicants.destination(uri)


def reader(name, packed=lambda data: data):
    def read(data):
        try:
            text = office.text_of(name, packed(data))
        except Exception:
            return
        assert len(text) < 70_000_000

    return read


def in_package(main, root):
    def packed(data):
        whole = root.replace("@", data.decode(errors="replace"))
        return office.zipped({"_rels/.rels": office.relations(("officeDocument", main)), main: whole})

    return packed


def workbook(data):
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    sheets = f'<sheets><sheet name="A" sheetId="1" r:id="r0" xmlns:r="{office.RELATIONS}"/></sheets>'
    return office.zipped(
        {
            "_rels/.rels": office.relations(("officeDocument", "xl/workbook.xml")),
            "xl/workbook.xml": f"<workbook {space}>{sheets}</workbook>",
            "xl/_rels/workbook.xml.rels": office.relations(("worksheet", "sheet.xml")),
            "xl/sheet.xml": f"<worksheet {space}><sheetData>{data.decode(errors='replace')}</sheetData></worksheet>",
        }
    )


def with_json(work):
    def read(text):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return
        if isinstance(value, dict):
            work(value)

    return read


def three_way_merge(text):
    base, one, other = (list(part) for part in (text + "||").split("|")[:3])
    assert lines.merge(base, one, base) == (one, []) and lines.merge(base, other, other) == (other, [])
    lines.merge(base, one, other)


def saved_secret(text):
    secret = "correct/Horse+9 é"
    assert secret not in Concealer([("a", secret)]).text(text.replace("|", secret))


def notebook_edit(data):
    if edited := notebook_cells.replace(data, "a", 'b"\n', 1):
        json.loads(Encoding.of(edited, "utf-8").decode(edited))


def calendar_rule(text):
    assert (cron.next_time(text, datetime.UTC, 1e9) or 2e9) > 1e9 and cron.in_words(text)


WORD = (
    '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>@</w:body></w:document>'
)
TABLE = b'<table:table table:name="A"><table:table-row><table:table-cell table:number-columns-repeated="2" '
TABLE += (
    b'office:value-type="float" office:value="1"><text:p>1</text:p></table:table-cell></table:table-row></table:table>'
)
NOTEBOOK = b'{"cells": [{"cell_type": "code", "source": ["a\\n"], "outputs": [{"text": "b"}]}], "nbformat": 4}'
MAIL = b"From: a@b\nSubject: =?utf-8?q?c?=\nContent-Type: text/html\n\n<style>p>i{display:none}</style><p><i>d</i>e"
TARGETS = {
    "Word": (
        reader("a.docx", in_package("word/document.xml", WORD)),
        b'<w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p>'
        b"<w:r><w:t>a</w:t></w:r></w:p></w:tc></w:tr></w:tbl>",
    ),
    "Excel": (reader("a.xlsx", workbook), b'<row r="2"><c r="B2" t="str"><f>A1</f><v>1</v></c></row>'),
    "slides": (
        reader("a.pptx", lambda data: office.deck(data.decode(errors="replace"))),
        office.shape("a", role="title").encode(),
    ),
    "OpenDocument": (
        reader("a.odt", lambda data: office.opendocument("text", data.decode(errors="replace"))),
        b'<text:h text:outline-level="2">a<text:s text:c="3"/></text:h>' + TABLE,
    ),
    "open workbook": (
        reader("a.ods", lambda data: office.opendocument("spreadsheet", data.decode(errors="replace"))),
        TABLE,
    ),
    "RTF": (reader("a.rtf"), rb"{\rtf1\ansi\uc1{\strike a}\u233?\'e9{\footnote b}\par}"),
    "mail": (reader("a.eml"), MAIL),
    "notebook": (reader("a.ipynb"), NOTEBOOK),
    "archive": (reader("a.zip"), office.zipped({"a/b.txt": "c"})),
    "notebook edit": (notebook_edit, NOTEBOOK),
    "number format": (lambda text: numbers.shown(-1234.5, text), '[$€-407]#,##0.00;[Red]-0%" a";yyyy-mm-dd'),
    "formula": (lambda text: formulas.stored("=" + text, "A1"), "IF(A1>0,XLOOKUP('a b'!$B$2:C3,{1,2},D:D),\"c\")"),
    "cell range": (Area.of, "$B$4:C10"),
    "CSV": (delimiters.chosen, 'a;"b;c"\r\n1,5;2\n'),
    "Markdown": (written_markdown.parsed, "# A\n\n| b |\n|-|\n\n1. *c* [d](e) <i>\n"),
    "three-way merge": (three_way_merge, "abcdef|abXdef|abcdeYf"),
    ".env file": (lambda text: list(env_files._found_in(text)), 'export KEY="a1b2c3d4"\nURL=x://a:bcd@e # f\n'),
    "saved secret": (saved_secret, "a|b correct%2F|"),
    "hook event": (
        with_json(lambda sent: events.parse("claude-code", sent)),
        '{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"cwd": "b"}, "duration_ms": 1}',
    ),
    "command words": (
        lambda text: PlainWrites(text, "/absent/a", "/absent", bool),
        "cd b && sed -i 's/a/b/' c; cp -r d ~/e >f 2>&1 | rm -- *.g <<EOF\nh\nEOF",
    ),
    "server entry": (
        with_json(importing.described),
        '{"command": "a", "args": ["${B:-c}"], "env": {"D": "e"}, "cwd": "f"}',
    ),
    "calendar rule": (calendar_rule, "*/5 1-3 1,L jan mon"),
    "client config": (client_config, '// a\n{"servers": {"x": [1, "\\"",],}, /* b */ "y": null}'),
    "workflow": (workflow, WORKFLOW),
    "day file": (day_file, DayFile("2026-01-02.md", b"").adding(Entry("mem_0", "A fact", tags=("a",)), "")),
    "document": (document, "---\na: b\n---\n# One\n\n```\n# no\n```\n\nTwo\n---\n中文(a) `x` $y$ [[z]]\n"),
    "differences": (differences, "one two\nthree\n|one\nfour three"),
    "edit": (edit, "a word\r\nand\rmore\n"),
    "secrets": (Secrets({}).mask, "password=abc12345678 https://a:bcd@e/%41 ZGhfYWJjZGVmZ2hpamts"),
    "proxy request": (lambda text: proxy._parse(text.encode()), "GET http://a:1/b HTTP/1.1\r\nHost: a\r\n\r\n"),
    "public address": (public_address, "https://a.example:8443/b/mcp"),
    "registration": (registration, '{"redirect_uris": ["https://a/b", "http://[::1]:1/"], "client_name": "c"}'),
    "release manifest": (lambda text: Manifest.parse(text.encode()), '{"version": "1.2.3", "files": {"a": {}}}'),
    "recipe link": (links.parse, "deskhand://recipe/run?id=a&b=%20"),
    "plan reference": (lambda text: references.follow({"a": [{"b": 1}]}, text), "a.0.b"),
    "glob": (lambda text: globs.matcher([text])("a/b.txt"), "**/{a,b}[!c]?.*"),
    "cursor": (lambda text: paging.position(text, float), paging.cursor_at(1.5)),
    "setting": (lambda text: settings_file.parse(*(text + "=").split("=")[:2]), 'hidden=["a", "b"]'),
    "time": (times.moment, "1h 30m ago"),
    "date": (moments.read, "2026-03-01T14:00+02:00"),
    "key": (Key.parse, "Ctrl+Shift+F5"),
    "browser action": (lambda text: validate(browser.Action, text), '{"op": "key", "key": "a", "modifiers": "cmd"}'),
    "desktop action": (lambda text: validate(desktop.Action, text), '{"type": "key", "key": "ctrl+s", "to": "e1"}'),
    "SOCKS request": (socks_request, b"\5\1\0\5\1\0\3\1a\0\x50"),
    "TOML config": (toml_config, b'# a\nx = 1\n[servers.deskhand]\nargs = ["b"]\n\n# c\n[servers.d]\ne = {f = 1}\n'),
    "skill": (skill_file, b"---\nname: a\ndescription: Use when: b\nmetadata: {c: [d]}\n---\nDo it."),
    "desktop entry": (desktop_entry, b'[Desktop Entry]\nName=A\nExec="a b" %F\nCategories=C;\n'),
    "git config": (git_config, b'[core]\n\tbare = false\n\tworktree = ..\n[remote "a"]\n\turl = b\n'),
    "document file": (document_file, b"\xef\xbb\xbfa caf\xc3\xa9\r\nand\rmore\n"),
    "preview": (preview.preview, "# A\n- [x] $b^2$ [[c|d]] ![e](f)[^g]\n\n| h |\n|-:|\n\n[^g]: <i>"),
    "web page": (lambda text: readable.markdown(text, "http://a/"), '<ol start=2><li><a href="b">c</a><td colspan=2>'),
    "address": (fetch.parse_url, "https://a.example:8443/b?c=%20#d"),
    "matrix event": (matrix_event, '{"msgtype": "m.audio", "body": "a", "info": {"duration": 1}, "m.relates_to": {}}'),
    "recipe": (recipe, '{"steps": [{"id": "a", "tool": "b", "arguments": {"url": "a {{name}}", "c": [1]}}]}'),
    "search terms": (search_terms, "Wi-Fi, C++ and the cafés 中文の猫"),
    "terminal output": (lambda text: excerpts.cleaned(text, terminal=True), "\x1b[1;2ma\x1b]0;b\x07\r\n"),
    "agent's result": (lambda text: (prompts.verdict(text), prompts.lesson_in(text)), "VERDICT: REVISE\nLESSON: {}"),
}


def fuzz(name, corpus):
    work, seed = TARGETS[name]
    (Path(corpus) / "seed").write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    os.chdir(tempfile.mkdtemp(dir=corpus))

    def one(data):
        with contextlib.suppress(ToolError):
            work(data if isinstance(seed, bytes) else data.decode(errors="replace"))

    limits = [f"-max_total_time={SECONDS}", "-timeout=10", "-max_len=2000", "-seed=1", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], corpus, *limits], one)
    atheris.Fuzz()


def main(names):
    """libFuzzer ends its process, so each target gets a copy of this one."""
    failed = False
    for name in names or TARGETS:
        with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryFile("w+", errors="replace") as said:
            if not (pid := os.fork()):
                for descriptor in (1, 2):
                    os.dup2(said.fileno(), descriptor)
                fuzz(name, corpus)
            code, _ = os.waitpid(pid, 0)[1], said.seek(0)
            inputs = [path.read_bytes() for kind in ("crash", "timeout") for path in Path(corpus).glob(f"{kind}-*")]
            lines = [line for line in said.read().splitlines() if not line.startswith(("#", "INFO"))]
        failed |= bool(code)
        print(
            f"{name:18}",
            "\n".join([f"FAILED on {inputs}" if inputs else "FAILED", *lines[-30:]]) if code else lines[-1],
            flush=True,
        )
    sys.exit(failed)


if __name__ == "__main__":
    main(sys.argv[1:])
