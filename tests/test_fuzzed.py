"""Inputs on which a parser once raised something other than its refusal."""

import pytest

from deskhand.base.errors import Invalid
from deskhand.ops import jsonc
from deskhand.ops.client_files import ClientFile
from deskhand.packs.plans import references
from deskhand.packs.web import readable
from support.disk import put


@pytest.mark.parametrize("html", ['<ol start="½"><li>Salt</ol>', '<table><tr><td colspan="²">Salt</table>'])
def test_a_page_with_a_number_that_is_none_is_still_read(html):
    assert "Salt" in readable.markdown(html, "http://a.test/")


def test_a_reference_with_an_endless_index_is_missing():
    assert references.follow({"a": [1]}, "a." + "9" * 5000) is references.MISSING


def test_a_config_that_nests_too_deeply_is_unreadable(home):
    with pytest.raises(ValueError, match="nest too deeply"):
        jsonc.loads("[" * 1_000_000)  # Newer Pythons go deeper before they give up.
    with pytest.raises(Invalid, match="left alone"):
        ClientFile(put(home / "a.toml", f"[a{'.b' * 1500}]\n"), "servers").save({"command": "a"})
