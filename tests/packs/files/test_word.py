import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from support.office import saved, text_of

SPACES = nsdecls("w", "m", "wp", "a", "c") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def run(text, look=""):
    return f"<w:r><w:rPr>{look}</w:rPr><w:t xml:space='preserve'>{text}</w:t></w:r>"


def drawing(inside):
    return f"<w:drawing><wp:anchor><a:graphic>{inside}</a:graphic></wp:anchor></w:drawing>"


def with_paragraphs(*paragraphs):
    document = docx.Document()
    for inside in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {SPACES}>{inside}</w:p>"))
    return document


def lines_of(document):
    return [line.strip() for line in text_of("a.docx", saved(document)).splitlines() if line]


BOX = drawing(f"<w:txbxContent><w:p>{run('boxed')}</w:p></w:txbxContent>")
PARAGRAPHS = [
    (run("Due ") + f'<w:fldSimple w:instr="DATE">{run("1 May")}</w:fldSimple>', ["Due 1 May"]),
    (run("10") + '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r>', ["10^6"]),
    (run("1") + '<w:r><w:br w:type="page"/><w:t>2</w:t><w:cr/><w:t>3</w:t></w:r>', ["1", "2", "3"]),
    (f"<w:r><w:ruby><w:rt>{run('やま')}</w:rt><w:rubyBase>{run('山')}</w:rubyBase></w:ruby></w:r>", ["山"]),
    ("<m:oMath><m:r><m:t>x=5</m:t></m:r></m:oMath>", ["[equation: x=5]"]),
    (
        "<m:oMath><m:f><m:num><m:r><m:t>a+b</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
        ["[equation: (a+b)/2]"],
    ),
    (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), ["5 \u03bcg"]),
    (run("9", "<w:dstrike/>") + run("00", "<w:dstrike/>") + run(" 750", '<w:strike w:val="0"/>'), ["~~900~~ 750"]),
    (run("101") + run("2", '<w:vertAlign w:val="subscript"/>'), ["101₂"]),
    (run("10") + run("6", '<w:position w:val="8"/>') + run(" CO") + run("2", '<w:position w:val="-2"/>'), ["10^6 CO₂"]),
    (run("all", '<w:position w:val="8"/>') + run(" of it", '<w:position w:val="8"/>'), ["all of it"]),
    (run("se", "<w:vanish/>") + run("cret", "<w:vanish/>"), ["[hidden: secret]"]),
    (
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:result w:val="1"/><w:listEntry w:val="Tea"/>'
        '<w:listEntry w:val="Rice"/></w:ddList></w:ffData></w:fldChar><w:fldChar w:fldCharType="end"/></w:r>',
        ["Rice"],
    ),
    (
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Choose')}</w:sdtContent></w:sdt>",
        ["[not filled in: Choose]"],
    ),
    ("<w:r><w:object/></w:r>", ["[embedded object, not read]"]),
    (f"<w:r>{drawing('<c:chart/>')}</w:r>", ["[chart or diagram, not read]"]),
    (f"<w:r>{BOX}</w:r>", ["boxed"]),
    (
        f"<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback>"
        "</mc:AlternateContent></w:r>",
        ["boxed"],
    ),
    (
        '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>'
        '</w:fldChar><w:instrText>FORMCHECKBOX</w:instrText><w:fldChar w:fldCharType="end"/></w:r>' + run(" Yes"),
        ["[x] Yes"],
    ),
    (
        f"<w:del><w:r><w:delText>100</w:delText></w:r></w:del><w:ins w:author='Legal'>{run('200')}</w:ins>",
        ["[deleted: 100][inserted: 200]", "[tracked changes by Legal, someone are not yet accepted]"],
    ),
]


def test_nothing_in_a_paragraph_is_dropped_in_silence():
    document = with_paragraphs(*(inside for inside, _ in PARAGRAPHS))
    assert lines_of(document) == [line for _, lines in PARAGRAPHS for line in lines]


def test_a_cell_keeps_its_column_beside_merged_cells_and_inner_tables():
    table = (document := docx.Document()).add_table(3, 2)
    table.cell(1, 0).merge(table.cell(2, 0)).text = "North"
    table.cell(1, 1).text, table.cell(2, 1).text = "a|b", "84"
    for cell, text in zip(table.cell(0, 1).add_table(1, 2).row_cells(0), "xy", strict=True):
        cell.text = text
    header, _, *rows = lines_of(document)
    assert header.replace(" ", "") == r"||x\|y\|;|"
    assert rows == [r"| North | a\|b |", "| | 84 |"]


def test_comments_headers_and_footers_follow_the_body():
    document = docx.Document()
    document.add_comment(document.add_paragraph("Total").runs, "Check this")
    document.sections[0].header.paragraphs[0].text = "Invoice 17"
    document.sections[0].footer.paragraphs[0].text = "Draft"
    *_, comment, header, footer = lines_of(document)
    assert "Check this" in comment and (header, footer) == ("[page header: Invoice 17]", "[page footer: Draft]")


def test_a_list_goes_on_counting_after_another_paragraph():
    document = docx.Document()
    for style in ("List Number", "Normal", "List Bullet", "List Number"):
        document.add_paragraph("text", style)
    assert lines_of(document) == ["1. text", "text", "- text", "2. text"]


def test_clauses_have_the_numbers_that_word_prints():
    places = [(90, 0), (90, 1), (90, 2), (90, 2), (90, 1), (90, 2), (90, 0), (91, 0), (91, 0)]
    document = with_paragraphs(
        *(
            f'<w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{listed}"/></w:numPr></w:pPr>{run("x")}'
            for listed, depth in places
        )
    )
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/>'
        f"{more}</w:lvl>"
        for depth, (form, text, more) in enumerate(
            [("upperRoman", "%1.", ""), ("decimal", "%1.%2", "<w:isLgl/>"), ("lowerLetter", "(%3)", "")]
        )
    )
    scheme = '<w:abstractNumId w:val="90"/>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="49"/></w:lvlOverride>'
    definitions = (
        f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>'
        f'<w:num w:numId="90">{scheme}</w:num><w:num w:numId="91">{scheme}{restart}</w:num>'
    )
    document.part.numbering_part.element.extend(parse_xml(f"<w:numbering {SPACES}>{definitions}</w:numbering>"))
    labels = [line.removesuffix(" x") for line in lines_of(document)]
    assert labels == ["I.", "1.1", "(a)", "(b)", "1.2", "(a)", "II.", "XLIX.", "L."]


def test_a_strike_that_comes_from_a_style_is_kept():
    document = docx.Document()
    document.styles.add_style("Void", docx.enum.style.WD_STYLE_TYPE.PARAGRAPH).font.strike = True
    document.styles.add_style("Void too", docx.enum.style.WD_STYLE_TYPE.PARAGRAPH).base_style = document.styles["Void"]
    document.add_paragraph("900", "Void too").add_run(" 750").font.strike = False
    assert lines_of(document) == ["~~900~~ 750"]
