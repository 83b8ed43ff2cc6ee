import json

from hypothesis import given
from hypothesis import strategies as st

from deskhand.ops import jsonc

WORDS = st.text('a/*",}\\', max_size=4)
VALUES = st.recursive(
    WORDS | st.none(), lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2)
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=3)


@given(others=OBJECTS, servers=OBJECTS, entry=OBJECTS, indent=st.sampled_from([None, 2, "\t"]))
def test_one_member_comes_and_goes_and_the_rest_stays(others, servers, entry, indent):
    text = "// first\n" + json.dumps(tree := others | {"servers": servers}, indent=indent) + " /* last */"
    added = jsonc.put(text, "servers", "deskhand", entry)
    assert jsonc.loads(added) == others | {"servers": servers | {"deskhand": entry}}
    removed = jsonc.remove(added, "servers", "deskhand")
    assert jsonc.loads(removed) == tree and removed.startswith("// first\n") and removed.endswith("/* last */")


@given(others=OBJECTS, servers=OBJECTS, entry=OBJECTS, commas=st.sampled_from([(",", ":"), (", ", ": ")]))
def test_a_file_on_one_line_stays_on_it_and_gets_its_bytes_back(others, servers, entry, commas):
    text = json.dumps(others | {"servers": servers}, separators=commas) + "\n"
    added = jsonc.put(text, "servers", "deskhand", entry)
    assert added.count("\n") == 1 and jsonc.remove(added, "servers", "deskhand") == text
