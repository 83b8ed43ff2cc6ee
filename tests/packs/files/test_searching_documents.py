import json
import os
import threading
import unicodedata

import docx
import openpyxl
import pytest
from PIL import Image, ImageDraw, ImageFont

from deskhand.gate.call import Request
from deskhand.packs.files import documents, listing, matching, searching, text_cache
from deskhand.packs.files.extraction import Extraction
from support.disk import put, until
from support.office import compound, deck, pdf_of, saved, shape, zipped


def found(desk, pattern, **arguments):
    return desk.ok("search_files", pattern=pattern, **arguments)["matches"]


def cached(desk):
    return b"".join(path.read_bytes() for path in (desk.state / text_cache.FOLDER).glob("*"))


@pytest.fixture
def conversions(desk, monkeypatch):
    """The names of the files that are converted from now on."""
    names, read = [], documents.Documents.read

    def counted(self, file, kind, shown, *more, **options):
        names.append(shown)
        return read(self, file, kind, shown, *more, **options)

    monkeypatch.setattr(documents.Documents, "read", counted)
    return names


def test_one_call_finds_a_phrase_in_each_kind_with_its_page_slide_or_sheet(desk, monkeypatch):
    paragraph = (document := docx.Document()).add_paragraph("The owner’s ")
    paragraph.add_run("notice").bold = True
    paragraph.add_run("\xa0period")
    (book := openpyxl.Workbook()).create_sheet("Terms")["A3"] = "owner's notice period"
    put(desk.work / "a.docx", saved(document))
    put(desk.work / "b.xlsx", saved(book))
    put(desk.work / "c.pdf", pdf_of("Cover", "An owner's no-) Tj T* (tice) Tj T* (period"))
    put(desk.work / "d.pptx", deck(shape("Plan"), shape("Owner's notice period")))
    put(desk.work / "e.eml", "Subject: x\nContent-Transfer-Encoding: base64\n\nb3duZXIncyBub3RpY2UgcGVyaW9k\n")
    put(desk.work / "f.xls", "owner's notice period")
    matches = found(desk, "owner's notice period")
    assert [{key: held for key, held in match.items() if key != "text"} for match in matches] == [
        {"path": "a.docx", "line": 1},
        {"path": "b.xlsx", "sheet": "Terms", "line": 3},
        {"path": "c.pdf", "page": 2, "line": 2},
        {"path": "d.pptx", "slide": 2, "line": 2},
        {"path": "e.eml", "line": 3},
        {"path": "f.xls", "line": 1},
    ]
    monkeypatch.setattr(desk.services, "find_program", lambda _: None)
    assert found(desk, "owner's notice period") == matches


def test_pages_of_matches_in_a_document_hold_each_once(desk):
    put(desk.work / "a.pdf", pdf_of(*["hit) Tj T* (hit"] * 3))
    first = desk.ok("search_files", pattern="h.t", limit=3)
    rest = found(desk, "h.t", cursor=first["page"]["next_cursor"])
    assert [(one["page"], one["line"]) for one in first["matches"] + rest] == [
        (p, n) for p in (1, 2, 3) for n in (2, 3)
    ]


@pytest.mark.parametrize("chunk", [8192, 1 << 20])
def test_context_is_the_lines_around_a_match(desk, monkeypatch, chunk):
    for module in matching, searching:
        monkeypatch.setattr(module, "CHUNK", chunk)
    lines = [f"{'hit' * (number % 3 == 0)} {number:200}" for number in range(100)]
    put(desk.work / "a.txt", "\r\n".join(lines))
    matches = found(desk, "hit", context=2)
    assert len(matches) > 20
    for match, at in zip(matches, range(0, 100, 3), strict=False):
        assert [match["before"], match["after"]] == [lines[max(at - 2, 0) : at], lines[at + 1 : at + 3]]


@pytest.mark.parametrize("word", ["currículum", "한국"])
@pytest.mark.parametrize("typed", ["NFC", "NFD"])
def test_either_unicode_form_matches(desk, word, typed):
    for form in "NFC", "NFD":
        put(desk.work / form, unicodedata.normalize(form, word))
    assert [match["path"] for match in found(desk, unicodedata.normalize(typed, word))] == ["NFC", "NFD"]


def test_text_is_kept_by_content_also_over_a_restart(desk, conversions):
    put(desk.work / "a.pdf", pdf_of("Lisbon"))
    assert len(found(desk, "Lisbon")) == 1
    desk.restart()
    put(desk.work / "copy.pdf", pdf_of("Lisbon"))
    assert len(found(desk, "Lisbon")) == 2 and conversions == ["a.pdf"]


def test_a_change_that_keeps_the_size_and_the_date_is_seen_and_its_old_text_goes(desk):
    before = (file := put(desk.work / "a.pdf", pdf_of("Lisbon"))).stat()
    assert found(desk, "Lisbon")
    file.write_bytes(pdf_of("Madrid"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not found(desk, "Lisbon") and b"Madrid" in cached(desk) and b"Lisbon" not in cached(desk)


def test_text_goes_when_an_agent_deletes_its_file(desk):
    put(desk.work / "a.pdf", pdf_of("Lisbon"))
    assert found(desk, "Lisbon") and b"Lisbon" in cached(desk)
    desk.ok("delete_path", path="a.pdf")
    until(lambda: not list((desk.state / text_cache.FOLDER).iterdir()))


@pytest.mark.parametrize("setting", ["hidden", "workspaces"])
def test_a_file_that_may_no_longer_be_read_is_not_found_and_its_text_goes(desk, setting):
    put(desk.work / "private.pdf", pdf_of("Lisbon"))
    assert found(desk, "Lisbon")
    (other := desk.home / "other").mkdir()
    desk.configure(**{setting: ["private.*" if setting == "hidden" else str(other)]})
    reply = desk.ok("search_files", pattern="Lisbon")
    assert reply["matches"] == [] and "private" not in json.dumps(reply) and cached(desk) == b""


def test_the_cache_keeps_to_its_budget_and_survives_damage(desk, monkeypatch):
    monkeypatch.setattr(text_cache, "BUDGET", 130)
    for number in range(5):
        put(desk.work / f"{number}.pdf", pdf_of(f"Lisbon {number}"))
    assert len(found(desk, "Lisbon")) == 5 and cached(desk).count(b"Lisbon") == 2
    desk.close()
    for path in (desk.state / text_cache.FOLDER).iterdir():
        path.write_bytes(b"[cut")
    desk.restart()
    assert len(found(desk, "Lisbon")) == 5


@pytest.mark.needs("rg")
def test_all_that_was_not_searched_is_said_beside_the_matches(desk, monkeypatch):
    monkeypatch.setattr(documents, "has_ocr", lambda: False)
    files = {"a.txt": "hit", "data.bin": b"\0", "cut.pdf": "%PDF-1.4", "old.zip": zipped({"a": "hit"}), ".git/a": "hit"}
    for name, content in (files | {"locked.docx": compound({"EncryptedPackage": b"x"})}).items():
        put(desk.work / name, content)
    for name in "scan.pdf", "photo.png":
        Image.new("RGB", (9, 9)).save(desk.work / name)
    (desk.work / "link").symlink_to("a.txt")
    reply = desk.ok("search_files", pattern="hit")
    said = ["data.bin: binary", "cut.pdf: it is damaged", "old.zip: archives", ".git: ignored", "link: links"]
    said += ["locked.docx: it has a password", "scan.pdf: scanned pages", "photo.png: pictures"]
    assert len(reply["matches"]) == 1 and [one for one in said if one not in reply["note"]] == []
    monkeypatch.setattr(desk.services, "find_program", lambda _: None)
    assert desk.ok("search_files", pattern="hit") == reply


def test_a_line_too_long_for_a_repeated_group_is_said_and_the_others_are_searched(desk, monkeypatch):
    monkeypatch.setattr(matching, "ROUNDS_REMEMBERED", 20)
    put(desk.work / "a.txt", "x\n" * 9 + "abc\n" + "ab" * 9 + "c\nabc")
    reply = desk.ok("search_files", pattern="(a|b)+c")
    assert [match["line"] for match in reply["matches"]] == [10, 12] and "a.txt: lines over 10" in reply["note"]


def test_a_slow_document_is_reported_as_progress_then_named_and_is_found_by_the_next_search(desk, monkeypatch):
    put(desk.work / "a.pdf", pdf_of("hit"))
    put(desk.work / "b.txt", "hit")
    may_go_on, convert, walks = threading.Event(), Extraction._converted, []
    monkeypatch.setattr(Extraction, "_converted", lambda *given: may_go_on.wait(80) and convert(*given))
    monkeypatch.setattr(searching, "Walk", lambda *given: walks.append(listing.Walk(*given)) or walks[-1])

    async def progress(_seconds, _total, doing):
        if doing == "Reading documents, with 1 to go":
            walks[0].deadline = 0

    reply = (
        desk.submit(desk.gate.call(Request(desk.caller, "search_files", {"pattern": "hit"}, progress))).result(80).data
    )
    may_go_on.set()
    assert walks[0].deadline == 0 and [match["path"] for match in reply["matches"]] == ["b.txt"]
    assert reply["truncated"] and "a.pdf: documents not read in time" in reply["note"]
    assert len(found(desk, "hit")) == 2


@pytest.mark.slow
def test_scans_are_searched_by_ocr_and_pictures_when_they_are_asked_for(desk, monkeypatch):
    monkeypatch.setattr(listing, "SECONDS", 80)
    ImageDraw.Draw(page := Image.new("RGB", (600, 200), "white")).text(
        (40, 40), "Invoice 4711", "black", ImageFont.load_default(40)
    )
    page.save(desk.work / "scan.pdf")
    page.save(desk.work / "photo.png")
    assert [(match["path"], match["page"]) for match in found(desk, "4711")] == [("scan.pdf", 1)]
    assert [match["path"] for match in found(desk, "4711", include_extensions=["png"])] == ["photo.png"]


def test_a_quote_in_a_cell_is_found_as_it_was_typed(desk):
    (book := openpyxl.Workbook()).active.append(['say "hi"', 2])
    put(desk.work / "a.xlsx", saved(book))
    assert [match["text"] for match in found(desk, 'say "hi"')] == ['say "hi",2']


def test_an_old_code_page_is_noticed_however_late_its_first_accent_comes(desk):
    lines = matching.CHUNK // 100 + 9
    put(desk.work / "a.txt", (b"x" * 99 + b"\n") * lines + "Le café de José est fermé en été.\n".encode("cp1252"))
    done = desk.ok("search_files", pattern="café")
    assert [match["line"] for match in done["matches"]] == [lines + 1] and "Read by a guess" in done["note"]
