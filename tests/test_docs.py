import re
from pathlib import Path

import pytest

from support import reference

SOURCE = reference.DOCS.parent / "src/deskhand"


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_up_to_date(name):
    assert (reference.DOCS / name).read_text() == reference.PAGES[name](), "Run scripts/reference"


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    readme, pages = reference.DOCS.parent / "README.md", sorted(reference.DOCS.glob("*.md"))
    for page in (*readme.parent.glob("*.md"), *pages):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []


def test_each_page_opens_with_an_example():
    pages = sorted(reference.DOCS.glob("*.md"))
    assert [page.name for page in pages if "```" not in "".join(page.read_text().splitlines()[:20])] == []


def test_each_risk_names_tests_that_exist():
    table = (reference.DOCS / "security.md").read_text().partition("| Risk |")[2].splitlines()[2:]
    assert len(table) > 10
    for row in table:
        named, file = re.findall(r"`([\w/.]*)::(\w+)`", row), None
        assert named, row
        for path, name in named:
            file = Path(__file__).parent / path if path else file
            assert f"\ndef test_{name}(" in file.read_text(), f"{file.name} has no test_{name}"


@pytest.mark.parametrize("page", ["architecture.md", "adding-a-pack.md"])
def test_the_source_files_that_a_guide_names_exist(page):
    named = re.findall(r"`(?!diary/)(\w+/[\w/]+\.py)`", (reference.DOCS / page).read_text())
    assert named and [path for path in named if not (SOURCE / path).exists()] == []


def test_each_error_code_in_the_manual_is_one_that_the_source_raises():
    source = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    firsts = re.findall(r"(?m)^\| (`[^|]*)\|", (reference.DOCS / "troubleshooting.md").read_text())
    codes = re.findall(r"`(\w+)`", "".join(firsts))
    assert len(codes) > 30 and [code for code in codes if f'"{code}"' not in source] == []
