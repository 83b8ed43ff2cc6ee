import base64
import datetime
import io
import re

import docx
import openpyxl
import pytest
from PIL import Image, ImageDraw, ImageFont

from deskhand.packs.files import converter, documents
from deskhand.packs.files.converters.model import Unreadable
from support.disk import put
from support.office import answer, compound, pdf_of, text_of, zipped


def read_pdf(data, page):
    return answer("a.pdf", data, page=page)


def read_image(data, page):
    return answer("a", data, page=page)


def size_of(reply):
    return Image.open(io.BytesIO(reply.image.data)).size


def test_a_pdf_is_read_whole_or_by_page(desk):
    put(desk.work / "a.pdf", pdf_of("The first page", "The second page"))
    assert desk.ok("read_file", path="a.pdf")["content"] == "[page 1]\nThe first page\n[page 2]\nThe second page\n"
    second = desk.ok("read_file", path="a.pdf", page=2)
    assert (second["content"], second["pages"]) == ("[page 2]\nThe second page\n", 2)
    assert "only 2" in desk.refused("read_file", path="a.pdf", page=3)["message"]


def test_a_scanned_page_comes_as_an_image(desk, monkeypatch):
    monkeypatch.setattr(documents, "has_ocr", lambda: False)
    Image.new("RGB", (200, 300), "red").save(desk.work / "scan.pdf")
    reply = desk.begin("read_file", path="scan.pdf").result()
    assert "picture" in reply.data["content"] and size_of(reply) == (400, 600)
    assert "ocr" in reply.data["note"]


def scan_of(*lines, turn=0):
    pen = ImageDraw.Draw(page := Image.new("RGB", (900, 500), "white"))
    pen.text((40, 40), "\n".join(lines), "black", ImageFont.load_default(40), spacing=30)
    page.rotate(turn, expand=True).save(file := io.BytesIO(), "PDF", resolution=144)
    return file.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("turn", [0, 180, 270])
def test_a_scan_is_read_by_ocr_whichever_way_it_was_fed_in(desk, turn):
    put(desk.work / "scan.pdf", scan_of("Invoice 4711 from the bakery", "Total due 86 euros", turn=turn))
    mark, *lines = desk.ok("read_file", path="scan.pdf")["content"].splitlines()
    assert "OCR" in mark and lines == ["Invoice 4711 from the bakery", "Total due 86 euros"]


def test_a_pdfs_struck_price_and_its_powers_keep_their_meaning():
    small = ") Tj /F 8 Tf {} Ts ({}) Tj /F 12 Tf 0 Ts ("
    text = f"900 euros 750) Tj T* (10{small.format(4, 6)} and H{small.format(-2, 2)}O) Tj T* (underlined"
    lines = "0.5 w 20 103.5 m 73 103.5 l S 20 70.5 m 76 70.5 l S"
    assert text_of("a.pdf", pdf_of(text, drawn=lines)) == "[page 1]\n~~900 euros~~ 750\n10^6 and H₂O\nunderlined\n"


def test_a_letter_in_a_pdfs_symbol_font_is_the_one_that_is_drawn():
    symbol = b"/S<</Type/Font/Subtype/Type1/BaseFont/StandardSymbolsPS/Encoding/WinAnsiEncoding>>/F<<"
    data = pdf_of("5 ) Tj /S 12 Tf (m) Tj /F 12 Tf (g, 5 mg").replace(b"/F<<", symbol)
    assert text_of("a.pdf", data) == "[page 1]\n5 \u03bcg, 5 mg\n"


def test_a_long_document_is_converted_only_as_far_as_the_reply_reaches_and_pages_whole(desk):
    data = pdf_of(*(f"Page {number} " + "word " * 15 for number in range(900)))
    assert len(answer("a.pdf", data, enough=1000)["sections"]) < 20
    put(desk.work / "a.pdf", data)
    pages = [desk.ok("read_file", path="a.pdf")]
    while "next_offset" in pages[-1]:
        pages.append(desk.ok("read_file", path="a.pdf", offset=pages[-1]["next_offset"]))
    assert len(pages) > 2 and "".join(page["content"] for page in pages) == text_of("a.pdf", data)


def test_a_password_is_named_as_the_cause():
    manifest = {"mimetype": "text", "content.xml": "x", "META-INF/manifest.xml": "<encryption-data/>"}
    for name, data in ("a.xlsx", compound({"EncryptedPackage": b"x"})), ("a.odt", zipped(manifest)):
        with pytest.raises(Unreadable, match="it has a password"):
            text_of(name, data)


def test_a_small_file_that_swells_is_refused_at_the_limit(desk, monkeypatch):
    monkeypatch.setattr(converter, "MEMORY", 100 * 1024**2)
    put(desk.work / "a.docx", zipped({"word/document.xml": f"<document>{'<p/>' * 10_000_000}</document>"}))
    assert "MiB of memory" in desk.refused("read_file", path="a.docx")["message"]


def test_a_scan_with_a_long_stamp_is_still_a_picture():
    stamp = "Case 17, document 1, filed 2 January, page 4 of 9"
    scan, logo = (
        f"q {size} cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q" for size in ("800 0 0 600 -200 -200", "9 0 0 9 0 0")
    )
    assert ["image" in read_pdf(pdf_of(stamp, drawn=drawn), None) for drawn in (scan, logo)] == [True, False]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1", "0 1 -1 0", "-1 0 0 -1", "0 -1 1 0"])
def test_lines_keep_their_order_and_their_breaks_however_the_page_is_turned(matrix, rotation):
    rows = ") Tj -80 -14 Td (".join(f"row {number}) Tj 80 0 Td ({number}0" for number in (1, 2, 3))
    data = pdf_of(rows, matrix=matrix, extras=f"/Rotate {rotation}")
    assert re.sub(" +", " ", read_pdf(data, None)["text"]) == "[page 1]\nrow 1 10\nrow 2 20\nrow 3 30\n"


def test_an_amount_stands_under_its_heading_and_prose_is_left_as_it_is():
    rows = [("Item", "Debit", "Credit"), ("Rent for May", "700", ""), ("Salary", "", "900"), ("", "5", "6")]
    table = ") Tj -300 -14 Td (".join(") Tj 150 0 Td (".join(row) for row in rows)
    text = read_pdf(pdf_of(table + ") Tj 0 -14 Td (Thank you"), None)["text"]
    _, head, rent, salary, last, prose = text.splitlines()
    assert rent.index("700") == last.index("5") == head.index("Debit") > len("Rent for May")
    assert (salary.index("900"), prose) == (head.index("Credit"), "Thank you")


def test_the_start_of_a_word_or_excel_file_does_not_pass_for_its_second_page(desk):
    docx.Document().save(desk.work / "a.docx")
    openpyxl.Workbook().save(desk.work / "a.xlsx")
    for name in "a.docx", "a.xlsx":
        assert "has no pages" in desk.refused("read_file", path=name, page=2)["message"]


def test_a_hyphen_that_ends_a_line_is_a_hyphen():
    assert read_pdf(pdf_of("a well-) Tj T* (known fact"), None)["text"] == "[page 1]\na well-\nknown fact\n"


def test_what_was_filled_in_or_typed_on_a_page_is_read():
    entries = ["Widget/FT/Tx/T(f1)/TU(Town)/V(Lyon)", "Widget/FT/Tx/T(empty)", "FreeText/Contents(Paid)"]
    listed = "".join(f"<</Type/Annot/Rect[0 0 90 20]/Subtype/{entry}>>" for entry in entries)
    text = read_pdf(pdf_of("Form", extras=f"/Annots[{listed}]"), None)["text"]
    assert text == "[page 1]\nForm\n[field Town: Lyon]\n[note: Paid]\n"


def test_a_photo_comes_upright_and_scaled_down(desk):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (4000, 1000)).save(desk.work / "photo.jpg", exif=exif)
    reply = desk.begin("read_file", path="photo.jpg").result()
    assert (reply.image.media_type, size_of(reply)) == ("image/jpeg", (500, 2000))
    assert (reply.data["width"], reply.data["height"]) == (1000, 4000)


def seen(image, kind, page=None, **options):
    image.save(saved := io.BytesIO(), kind, **options)
    found = read_image(saved.getvalue(), page)
    return found["facts"], Image.open(io.BytesIO(base64.b64decode(found["image"]))).convert("L")


def test_what_is_transparent_does_not_turn_black():
    assert seen(Image.new("RGBA", (8, 8)), "AVIF")[1].getpixel((0, 0)) == 255


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_an_animations_frames_are_its_pages(kind):
    black, white = (Image.new("RGB", (8, 8), colour) for colour in ("black", "white"))
    facts, frame = seen(black, kind, 2, save_all=True, append_images=[white], lossless=True)
    assert (facts["pages"], frame.getpixel((0, 0))) == (2, 255)


@pytest.mark.parametrize(("mode", "low", "high"), [("F", 0.25, 0.75), ("I", 1000, 1510)])
def test_a_picture_of_measurements_is_not_blank(mode, low, high):
    (image := Image.new(mode, (2, 1), low)).putpixel((1, 0), high)
    assert seen(image, "TIFF")[1].getextrema() == (0, 255)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_phones_largest_photo_is_read_and_a_larger_one_is_not_called_damaged():
    Image.new("L", (8, 8)).save(saved := io.BytesIO(), "JPEG")

    def claiming(width, height):
        frame = b"\xff\xc0\0\x0b\x08"
        return saved.getvalue().replace(frame + b"\0\x08\0\x08", frame + height.to_bytes(2) + width.to_bytes(2))

    assert read_image(claiming(16320, 12240), None)["facts"]["width"] == 16320
    with pytest.raises(Unreadable, match="it has more than 250 megapixels"):
        read_image(claiming(20000, 20000), None)


def test_word_keeps_headings_and_tables(desk):
    document = docx.Document()
    document.add_heading("Budget", 1)
    document.add_paragraph("For the café_2.")
    table = document.add_table(2, 2)
    for cell, text in zip([*table.row_cells(0), *table.row_cells(1)], ["Item", "Cost", "Train", "84"], strict=True):
        cell.text = text
    document.save(desk.work / "a.docx")
    content = desk.ok("read_file", path="a.docx")["content"]
    assert content.startswith("# Budget\n\nFor the café_2.") and "| Train | 84 |" in content


def test_excel_is_read_by_sheet_with_real_dates(desk):
    book = openpyxl.Workbook()
    book.active.append(["unused"])
    book.create_sheet("Trips").append([datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 9, 30), 84, 0.3, "a,b"])
    book.save(desk.work / "a.xlsx")
    done = desk.ok("read_file", path="a.xlsx", sheet="trips")
    assert (done["content"], done["sheets"]) == ('2026-03-01,2026-03-01T09:30:00,84,0.3,"a,b"\n', ["Sheet", "Trips"])
    assert "'Trips'" in desk.refused("read_file", path="a.xlsx", sheet="Other")["message"]


@pytest.mark.parametrize(("name", "content"), [("a.pdf", b"%PDF-1.4 cut"), ("a.docx", b"PK\x03\x04 cut")])
def test_a_damaged_document_is_a_clear_error(desk, name, content):
    put(desk.work / name, content)
    assert desk.refused("read_file", path=name)["code"] == "unreadable_document"


def test_text_under_a_documents_name_is_read_as_text(desk):
    put(desk.work / "export.xls", "a\tb\n")
    assert desk.ok("read_file", path="export.xls")["content"] == "a\tb\n"


def test_errors_and_formulas_with_no_saved_result_are_not_shown_as_empty(desk):
    book = openpyxl.Workbook()
    book.active.sheet_state = "hidden"
    book.create_sheet("Sums").append([2, "#DIV/0!", "=A1*2"])
    book.active = 1
    book.save(desk.work / "a.xlsx")
    done = desk.ok("read_file", path="a.xlsx")
    assert (done["sheet"], done["content"]) == ("Sums", "2,#DIV/0!,=A1*2\n")


def test_a_scanners_tiff_is_read_by_page_and_keeps_its_greys(desk):
    first, second = (Image.new("I;16", (4, 4), grey) for grey in (0x2000, 0x8000))
    first.save(desk.work / "scan.tiff", save_all=True, append_images=[second])
    reply = desk.begin("read_file", path="scan.tiff", page=2).result()
    assert reply.data["pages"] == 2 and Image.open(io.BytesIO(reply.image.data)).getpixel((0, 0)) == (128, 128, 128)
