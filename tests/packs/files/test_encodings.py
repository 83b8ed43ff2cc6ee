import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from deskhand.base.text import Encoding
from deskhand.packs.files.lines import SAMPLE
from support.disk import put

FRENCH = "Le café où j'ai déjeuné était fermé.\nÀ bientôt, chère équipe, et bonne journée à tous.\n"
ESCAPES = ["\x0c", "\x1b[32m", "\x1b(B", "\x1b$B", "\x1b$)C", "~{", "~}", "charset=koi8-r", "\0", "word ", "\n"]


@given(st.lists(st.sampled_from(ESCAPES) | st.text(max_size=2), max_size=12).map("".join))
@example("")
def test_valid_utf8_is_always_utf8(text):
    found = Encoding.of(text.encode())
    assert (found.codec, found.guessed) == ("utf-8", False)


@given(st.binary(max_size=40))
def test_any_bytes_have_an_encoding_that_python_knows(data):
    assert isinstance(data.decode(Encoding.of(data).codec, "replace"), str)


@pytest.mark.parametrize("odd", ["\x0c", "\x1b[32m", "\x1b(B\x1b[m", "# coding: latin-1"])
def test_an_edit_to_ascii_writes_utf8(desk, odd):
    file = put(desk.work / "a.py", f"{odd}\nNAME = 'x'\n")
    done = desk.ok("edit_file", path="a.py", old_string="'x'", new_string="'José'")
    assert file.read_bytes() == f"{odd}\nNAME = 'José'\n".encode() and not {"encoding", "note"} & set(done)


@pytest.mark.parametrize(
    "line",
    [
        "запрос обработан\n",
        "η αίτηση ολοκληρώθηκε\n",
        "requête traitée\n",
        "请求处理成功\n",
        "ok ✓\n",
        "処理が完了しました\n",
    ],
)
@pytest.mark.parametrize(("before", "after"), [(1, 0), (1, 1), (2, 3), (8, 40), (40, 1), (0, 40), (4, 0)])
def test_one_bad_byte_neither_garbles_nor_hides_a_log(desk, line, before, after):
    put(desk.work / "a.log", line.encode() * before + b"cut \xd0\n" + line.encode() * after)
    read = desk.ok("read_file", path="a.log")
    assert read["content"] == line * before + "cut \ufffd\n" + line * after and "stray bytes" in read["note"]
    assert len(desk.ok("search_files", pattern=line.strip())["matches"]) == before + after


@pytest.mark.parametrize("text", ["tea,£5\n", "it’s\n", "It is 20 °C today\n", "5 €\n"])
def test_a_windows_file_with_one_sign_in_it_keeps_that_sign(desk, text):
    put(desk.work / "a.csv", text.encode("cp1252"))
    assert desk.ok("read_file", path="a.csv")["content"] == text


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("São Paulo\nMálaga\nSøren,Århus\n", "cp1252"),
        ("Item,Price\nTea,£1.50\nCoffee,£2.50\n", "cp1252"),
        ("Zażółć gęślą jaźń, proszę pana, dziękuję bardzo.\n", "cp1250"),
        ("Имя;Город\nИван;Москва\n", "cp1251"),
        ("這是一個繁體中文的測試檔案。\n", "big5"),
        ("これは日本語のテキストです。\n" * 20 + "①\n", "cp932"),
    ],
)
def test_a_file_in_a_code_page_reads_as_it_was_typed(desk, text, codec):
    put(desk.work / "a.csv", text.encode(codec))
    assert desk.ok("read_file", path="a.csv")["content"] == text


def test_a_sample_that_ends_inside_a_letter_is_still_utf8(desk):
    put(desk.work / "a.txt", "é\n" + "a" * (SAMPLE - 4) + "é\n")
    read = desk.ok("read_file", path="a.txt", length=1)
    assert read["content"] == "é\n" and "encoding" not in read


def test_every_reply_that_rests_on_a_guess_names_it_and_the_way_out(desk):
    put(desk.work / "a.txt", FRENCH.encode("cp1252"))
    guess = desk.ok("read_file", path="a.txt")["encoding"]
    notes = [
        desk.ok("read_file", path="a.txt")["note"],
        desk.ok("read_multiple_files", paths=["a.txt"])["files"][0]["note"],
        desk.ok("search_files", pattern="tous")["note"],
        desk.ok("search_files", pattern="чай")["note"],
        desk.ok("edit_file", path="a.txt", old_string="tous", new_string="vous")["note"],
        desk.refused("edit_file", path="a.txt", old_string="чай", new_string="")["message"],
        desk.ok("write_file", path="a.txt", content="thé\n", mode="append")["note"],
    ]
    assert [note for note in notes if guess not in note or "`encoding`" not in note] == []


@pytest.mark.parametrize(
    ("text", "codec"), [("20 °C\n", "cp1252"), ("да\n", "koi8-r"), ("海\n", "iso2022_jp"), ("é\n", "utf-16-le")]
)
def test_a_named_encoding_is_used_by_every_tool_and_is_no_guess(desk, text, codec):
    file, named = put(desk.work / "a.txt", text.encode(codec)), {"path": "a.txt", "encoding": codec}
    assert desk.ok("search_files", pattern=text.strip(), encoding=codec)["matches"][0]["text"] == text.strip()
    assert "note" not in desk.ok("write_file", content=text, mode="append", **named)
    assert desk.ok("read_file", **named)["content"] == file.read_bytes().decode(codec) == text * 2


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [(b"a\r\nb\r\n", "c\nd\n", b"c\r\nd\r\n"), (b"a\r\nb\nc\n", "d\n", b"d\n"), (b"a\r\n", "b\r\nc\n", b"b\r\nc\n")],
)
def test_an_overwrite_keeps_crlf_unless_endings_are_spelled_out(desk, old, content, new):
    file = put(desk.work / "run.bat", old)
    desk.ok("write_file", path="run.bat", content=content)
    assert file.read_bytes() == new


@pytest.mark.parametrize(
    ("name", "old"),
    [("a.pdf", b"%PDF-1.4\n"), ("scan", b"%PDF-1.4\n"), ("a.jpg", b"\xff\xd8\xff\xe0"), ("a.pages", b"PK\x03\x04\0\0")],
)
def test_text_is_not_put_over_a_binary_document(desk, name, old):
    file = put(desk.work / name, old)
    assert desk.refused("write_file", path=name, content="text")["code"] == "binary_file"
    actions = [{"type": "write", "path": name, "content": "text"}]
    assert desk.refused("file_transaction_batch", actions=actions)["code"] == "binary_file"
    assert file.read_bytes() == old
