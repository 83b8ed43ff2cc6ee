import pytest

from deskhand.packs.web.readable import markdown

HEAD = "<table><tr><th>Item<th>Mon<th>Tue"


def read(html):
    return markdown(html, "https://shop.test/a/b")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td rowspan=2>Tea<td><td>1<tr><td>2<td>3", ["| Tea |  | 1 |", "| | 2 | 3 |"]),
        ("<tr><td>a<td rowspan=0>b<td>c<tr><td>d<td>e", ["| a | b | c |", "| d | | e |"]),
        ("<tr><td rowspan=2 colspan=2>a<td>b<tr><td>c", ["| a | | b |", "| | | c |"]),
        ("<tr><td rowspan=9>a<tfoot><tr><td>b<td rowspan=x>c", ["| a |", "| b | c |"]),
        ("<tr><td><code>str | None</code><td>a<td>b", [r"| `str \| None` | a | b |"]),
    ],
)
def test_a_value_stays_under_its_heading(rows, expected):
    assert [line for line in read(HEAD + rows).splitlines()[2:] if "---" not in line] == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("10<sup>3</sup> m<sup>-2</sup> x<sup>n+1</sup>", "10^3 m^-2 x^(n+1)"),
        ("<strike>20</strike> 10", "~~20~~ 10"),
        ("<li><input type=checkbox checked> paid<li><input type=checkbox> sent", "- [x] paid\n- [ ] sent"),
        ("<header>12</header><main>34</main><button>5</button><button>6</button>", "12\n\n34\n\n5 6"),
        ("<pre>a\n\n\n\n```\n\tb</pre>", "````\na\n\n\n\n```\n\tb\n````"),
        ("<table><tr><td><h1>News</h1><td><table><tr><td>a</table></table>", "# News\n\n| a |\n| --- |"),
        ("<base href=/docs/><a href=guide>Guide</a>", "[Guide](https://shop.test/docs/guide)"),
        ("<svg><title>Icon</title></svg><p hidden>No<p hidden=until-found>Folded", "Folded"),
        ("<article>Text<footer>May 2020</footer></article><footer>Imprint</footer>", "Text\n\nMay 2020"),
        ("<math><mi>x</mi><mn>2</mn><annotation encoding=application/x-tex>x^2</annotation></math>", "$x^2$"),
    ],
)
def test_the_text_means_what_the_page_shows(html, expected):
    assert read(html) == expected
