import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.base.errors import Invalid
from deskhand.packs.documents.text import markdown
from deskhand.packs.documents.text.edits import lines_of, starts_of

LINES = [
    *("", "", "", "", "text", "text", "- item", "1. item", "  text", "    text", "\ttext", "> text", "[^a]: note"),
    *("# A", "## B", "  ### C", "===", "-", "---", "  --", "----  a", "...", "+++", "a|b", "-|-", "[a]: b", "[a]:"),
    *("```", "  ```", "- ```", "~~~", "$$", "a $$", "\\begin{align}", "\\end{align}", "<div>", "<!--", "-->"),
    *("<pre>", "</pre>", "<!A", "\u3000", "\x0c"),
]


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.sampled_from(["\n", "\n\n"])), max_size=14), st.booleans())
def test_sections_start_where_a_parse_of_the_whole_text_has_headings(lines, unended):
    text = "".join(line + ending for line, ending in lines)
    text = text.rstrip("\n") if unended else text
    starts = starts_of(lines_of(text))
    spans = [token.map for token in markdown.blocks(text, {}) if token.type == "heading_open" and not token.level]
    found = [(one.line, one.start, one.body) for one in markdown.sections(text)]
    assert found == [(first + 1, starts[first], starts[last]) for first, last in spans]


def replaced(text, content):
    return markdown.with_section(text, markdown.section(text, "A"), content)


@pytest.mark.parametrize(
    ("text", "content", "result"),
    [
        ("# A\nx\n# B\n", "<details>\ny\n</details>", "# A\n<details>\ny\n</details>\n\n# B\n"),
        ("# A\nB\n=\n", "y", "# A\n\ny\n\nB\n=\n"),
        ("# A\nB\n=\n", "# A\n", "# A\nB\n=\n"),
        ("intro\n# A\nx\n", "A\n=\ny", "intro\n\nA\n=\ny\n"),
        ("intro\n# A\nx\n\nB\n=\n", "", "intro\n\nB\n=\n"),
        ("# A\nx\n", "  \n# A\ny", "# A\ny\n"),
    ],
)
def test_a_blank_line_is_added_only_where_a_heading_needs_it(text, content, result):
    assert replaced(text, content) == result


@pytest.mark.parametrize("content", ["```py\nx", "<!-- x", "$$\nx"])
def test_content_that_would_swallow_the_next_section_is_refused(content):
    with pytest.raises(Invalid, match="'# B' would no longer be a heading"):
        replaced("# A\n\nx\n\n# B\n\n$$\ny\n$$\n", content)


@pytest.mark.parametrize("with_revision", [False, True])
def test_a_write_to_one_section_lands_beside_typing_and_covers_no_other(paper, with_revision):
    def since(result):
        return {"expected_revision": result["revision"]} if with_revision else {}

    doc = paper("# A\n\na\n\n# B\n\nb\n")
    read = doc.call("read")
    doc.type(14, 14, " typed")
    written = doc.call("write", heading="A", content="new", **since(read))
    for place in ({"heading": "B"}, {}):
        assert doc.refused("write", content="over it", **place, **since(written))["code"] == "STALE"
    assert doc.path.read_text() == "# A\n\nnew\n\n# B\n\nb typed\n"
    doc.type(5, 5, "mine ")
    assert doc.refused("write", heading="A", content="newer", **since(written))["code"] == "STALE"
    assert doc.call("write", content="All new", **since(doc.call("read")))["saved"]
