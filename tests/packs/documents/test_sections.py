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
