import base64
import datetime
import io
import re

import docx
import openpyxl
import pytest
from PIL import Image

from deskhand.packs.files.converters.images import read_image
from deskhand.packs.files.converters.pdfs import read_pdf
from support.disk import put


def pdf_of(*pages, matrix="1 0 0 1", drawn="", extras=""):
    objects = ["<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[]>>>>"]
    objects += [f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{3 + 2 * n} 0 R' for n in range(len(pages)))}]>>"]
    for number, text in enumerate(pages):
        font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        stream = f"{drawn} BT /F 12 Tf 14 TL {matrix} 20 100 Tm ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[-200 -200 600 400]/Contents {4 + 2 * number} 0 R{font}{extras}>>"
        ]
        objects += [f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream"]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n"


def size_of(reply):
    return Image.open(io.BytesIO(reply.image.data)).size


def test_a_pdf_is_read_whole_or_by_page(desk):
    put(desk.work / "a.pdf", pdf_of("The first page", "The second page"))
    assert desk.ok("read_file", path="a.pdf")["content"] == "[page 1]\nThe first page\n[page 2]\nThe second page\n"
    second = desk.ok("read_file", path="a.pdf", page=2)
    assert (second["content"], second["pages"]) == ("[page 2]\nThe second page\n", 2)
    assert "only 2" in desk.refused("read_file", path="a.pdf", page=3)["message"]


def test_a_scanned_page_comes_as_an_image(desk):
    Image.new("RGB", (200, 300), "red").save(desk.work / "scan.pdf")
    reply = desk.begin("read_file", path="scan.pdf").result()
    assert "picture" in reply.data["content"] and size_of(reply) == (400, 600)


def test_a_scan_with_a_long_stamp_is_still_a_picture():
    stamp = "Case 17, document 1, filed 2 January, page 4 of 9"
    scan, logo = (
        f"q {size} cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q" for size in ("800 0 0 600 -200 -200", "9 0 0 9 0 0")
    )
    assert ["image" in read_pdf(pdf_of(stamp, drawn=drawn).encode(), None) for drawn in (scan, logo)] == [True, False]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1", "0 1 -1 0", "-1 0 0 -1", "0 -1 1 0"])
def test_lines_keep_their_order_and_their_breaks_however_the_page_is_turned(matrix, rotation):
    rows = ") Tj -80 -14 Td (".join(f"row {number}) Tj 80 0 Td ({number}0" for number in (1, 2, 3))
    data = pdf_of(rows, matrix=matrix, extras=f"/Rotate {rotation}").encode()
    assert re.sub(" +", " ", read_pdf(data, None)["text"]) == "[page 1]\nrow 1 10\nrow 2 20\nrow 3 30\n"


def test_an_amount_stands_under_its_heading_and_prose_is_left_as_it_is():
    rows = [("Item", "Debit", "Credit"), ("Rent for May", "700", ""), ("Salary", "", "900"), ("", "5", "6")]
    table = ") Tj -300 -14 Td (".join(") Tj 150 0 Td (".join(row) for row in rows)
    text = read_pdf(pdf_of(table + ") Tj 0 -14 Td (Thank you").encode(), None)["text"]
    _, head, rent, salary, last, prose = text.splitlines()
    assert rent.index("700") == last.index("5") == head.index("Debit") > len("Rent for May")
    assert (salary.index("900"), prose) == (head.index("Credit"), "Thank you")


def test_the_start_of_a_word_or_excel_file_does_not_pass_for_its_second_page(desk):
    docx.Document().save(desk.work / "a.docx")
    openpyxl.Workbook().save(desk.work / "a.xlsx")
    for name in "a.docx", "a.xlsx":
        assert "has no pages" in desk.refused("read_file", path=name, page=2)["message"]


def test_a_hyphen_that_ends_a_line_is_a_hyphen():
    assert read_pdf(pdf_of("a well-) Tj T* (known fact").encode(), None)["text"] == "[page 1]\na well-\nknown fact\n"


def test_what_was_filled_in_or_typed_on_a_page_is_read():
    entries = ["Widget/FT/Tx/T(f1)/TU(Town)/V(Lyon)", "Widget/FT/Tx/T(empty)", "FreeText/Contents(Paid)"]
    listed = "".join(f"<</Type/Annot/Rect[0 0 90 20]/Subtype/{entry}>>" for entry in entries)
    text = read_pdf(pdf_of("Form", extras=f"/Annots[{listed}]").encode(), None)["text"]
    assert text == "[page 1]\nForm\n[field Town: Lyon]\n[note: Paid]\n"


def test_a_photo_comes_upright_and_scaled_down(desk):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (4000, 1000)).save(desk.work / "photo.jpg", exif=exif)
    reply = desk.begin("read_file", path="photo.jpg").result()
    assert (reply.image.media_type, size_of(reply)) == ("image/jpeg", (500, 2000))
    assert (reply.data["width"], reply.data["height"]) == (1000, 4000)


def seen(image, kind, page=None, **options):
    image.save(saved := io.BytesIO(), kind, **options)
    answer = read_image(saved.getvalue(), page)
    return answer["facts"], Image.open(io.BytesIO(base64.b64decode(answer["image"]))).convert("L")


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
    assert read_image(claiming(20000, 20000), None) == {"error": "it has more than 250 megapixels"}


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
    assert desk.refused("edit_file", path="a.docx", old_string="a", new_string="b")["code"] == "binary_file"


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
