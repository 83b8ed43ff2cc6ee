import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.packs.documents.settings import DocumentSettings
from deskhand.packs.documents.text.cjk import transformed

KINDS = ("cjk-spacing", "cjk-punctuation", "cjk-format")
BLOCKS = [
    "```py\n中文abc,好\n```",
    "~~~\n中文abc,好\n~~~",
    "    中文abc,好",
    "- a\n\n  ```\n  中文abc,好\n  ```",
    "> ```\n> 中文abc,好\n> ```",
    "$$\n中文abc,好\n\nx\n$$",
    "\\begin{equation}\n中文abc,好\n\\end{equation}",
    "<div title='中文abc'>\n中文abc,好\n</div>",
    "<!--\n中文abc,好\n\n中文abc\n-->",
    '[中文abc]: ./中文doc.md "标题abc,好"',
]
SPANS = [
    "`中文abc,好`",
    "``中`文abc``",
    "`中文a\nb中文`",
    "$中文abc,好$",
    "$$中文abc$$",
    "\\(中文abc\\)",
    '[文](./中文doc(1).md "标题abc)好a")',
    "[文](<中文 doc好.md>)",
    "![图](中文a.png)",
    "[文][标签abc]",
    "[标签abc]",
    "[标签abc][]",
    "[[页面abc|别名x]]",
    "[^注abc]",
    '<a href="中文abc" title="a>中b">',
    "<code>中文abc,好</code>",
    "<!-- 中文abc -->",
    "<https://example.com/中文abc>",
    "https://example.com/中文abc?q=好,a",
    "www.example.com/中文abc",
    "a.b@example.com",
    "C:\\用户a\\b",
    "中\\,文",
    "中&amp;文",
    "{{ 中文abc }}",
    "3.14",
    "1,000,000",
    "12:30:45",
    "v1.2.3",
]


def run(text, kind="cjk-format", **options):
    return transformed(text, kind, DocumentSettings(**options))


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("cjk-spacing", "我用Python写了3个脚本,好", "我用 Python 写了 3 个脚本,好"),
        ("cjk-spacing", "# これはGitです\n\n- [ ] 买2个\n> 引用a", "# これは Git です\n\n- [ ] 买 2 个\n> 引用 a"),
        ("cjk-spacing", "|名a|b|\n|-|-|\n|值1|`值1`|", "|名 a|b|\n|-|-|\n|值 1|`值1`|"),
        ("cjk-spacing", "[文档doc](文档doc.md)和**粗体bold**", "[文档 doc](文档doc.md)和**粗体 bold**"),
        ("cjk-spacing", "见https://a.example/b。共3.5元", "见 https://a.example/b。共 3.5 元"),
        ("cjk-spacing", "价格$5和$10元", "价格$5 和$10 元"),
        ("cjk-spacing", "a[^1]\n\n[^1]: 注释abc", "a[^1]\n\n[^1]: 注释 abc"),
        ("cjk-spacing", "Python을 3개", "Python을 3개"),
        ("cjk-punctuation", "你好,世界!真的?注意:好.", "你好，世界！真的？注意：好。"),
        ("cjk-punctuation", "用Python,然后. Hello, world.", "用Python，然后。 Hello, world."),
        ("cjk-punctuation", "用.NET和文件.md等等...看![图](a)", "用.NET和文件.md等等...看![图](a)"),
        ("cjk-punctuation", "时间:12:30,共1,000.5元", "时间：12:30，共1,000.5元"),
        ("cjk-format", "全角ＡＢＣ１２３(注释)和[重要]与f(x)", "全角 ABC123（注释）和【重要】与 f(x)"),
        ("cjk-format", "原因--结果, 用 --force", "原因——结果，用 --force"),
        ("cjk-format", "他说\"你好\"和'好', don't 5'10\"", "他说“你好”和‘好’, don't 5'10\""),
        ("cjk-format", '他说"你好",“再见”.', "他说“你好”，“再见”。"),
        ("cjk-format", "等等. . .太好了!!!!!多余   空格  \n下一行", "等等...太好了！！！多余 空格  \n下一行"),
        ("cjk-format", 'English  only -- "stays"!!!!!', 'English  only -- "stays"!!!!!'),
        ("cjk-format", "１. 不是列表", "１. 不是列表"),
    ],
)
def test_prose_is_set(kind, before, after):
    assert run(before, kind) == after


def test_rules_follow_the_settings():
    assert run('他说"好"(注)', cjk_quotes="corner", cjk_skip=["brackets"]) == "他说「好」(注)"


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_not_prose_stays_while_the_prose_around_it_changes(kind):
    prose, changed = "前a,后", run("前a,后", kind)
    assert changed != prose
    kept = [f"{{0}}\n\n{block}\n\n{{0}}\n" for block in BLOCKS] + [f"{{0}} {span} {{0}}\n" for span in SPANS]
    kept += ["---\ntitle: 中文abc,好\n---\n{0}\n", '+++\ntitle = "中文abc,好"\n+++\n{0}\n']
    for pattern in (text + "\n[标签abc]: /x\n" for text in kept):
        assert run(pattern.replace("{0}", prose), kind) == pattern.replace("{0}", changed)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"中あa1１ ,.!?:()[]\"'-*_`$|>#\n", "\n\n", "--", "  ", *SPANS]), max_size=14).map(
        "".join
    ),
    st.sampled_from(KINDS),
)
def test_a_second_run_changes_nothing(text, kind):
    assert run(once := run(text, kind), kind) == once
