import pytest

from deskhand.packs.documents.text.preview import preview


def elements(nodes):
    for node in nodes:
        if isinstance(node, list):
            yield node
            yield from elements(node[2:])


@pytest.mark.parametrize(
    ("source", "tag", "attributes"),
    [
        ("|a|\n|-:|\n|1|", "td", {"class": "right"}),
        ("- [x] done", "input", {"checked": True}),
        ("$x^2$", "msup", {}),
        ("$$\n\\frac{1}{2}\n$$", "mfrac", {}),
        ("$x^1^2$", "code", {"class": "raw"}),
        ("[[Other page|there]]", "a", {"data-wiki": "Other page"}),
        ("[a](b%20c.md)", "a", {"data-path": "b c.md"}),
        ("```mermaid\ngraph TD\n```", "pre", {"data-label": "mermaid"}),
    ],
)
def test_each_kind_of_markdown_is_rendered(source, tag, attributes):
    assert any(one[0] == tag and attributes.items() <= one[1].items() for one in elements(preview(source)["nodes"]))


def test_nothing_in_a_document_becomes_a_script_or_a_live_address():
    source = "<script>a</script>\n\n<i onclick=a>x [a](javascript:a) [b](data:image/png;a) $\\href{javascript:a}{b}$"
    found = list(elements(preview(source)["nodes"]))
    assert {one[0] for one in found} <= {"pre", "code", "p", "a", "math", "mrow", "mi", "mtext"}
    assert not any({"href", "data-path", "onclick"} & set(one[1]) for one in found)


def test_a_long_document_is_previewed_around_a_line_and_never_from_inside_a_code_block():
    text = "".join(f"# Part {number}\n\n```\n" + "code\n\n" * 50 + "```\n\n" for number in range(1000))
    part = preview(text, line := text.splitlines().index("# Part 700"))
    assert ["h1", {"data-line": line}, "Part 700"] in part["nodes"] and part["first"] < line < part["last"]
    assert {node[0] for node in part["nodes"]} == {"h1", "pre"}
    assert (preview(text)["first"], preview(text, 10**6)["last"]) == (None, None)
