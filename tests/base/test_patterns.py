import pytest

from deskhand.base import patterns
from deskhand.base.errors import Invalid


@pytest.mark.parametrize(
    "pattern",
    [
        "((x{200}){200}){100}",
        "(?:x{1000,}[)]){1000}",
        "(x{1000}(?#()){1000}",
        "(?x)(x{1 000} # (\n){1000}",
        "x{4000000000}",
        "(" * 30 + "x" + ")+" * 30,
        "(?R)",
        "(" * 2000,
    ],
)
def test_a_pattern_that_would_swell_is_refused(pattern):
    with pytest.raises(Invalid) as refusal:
        patterns.compiled(pattern, "pattern")
    assert refusal.value.code == "invalid_pattern"


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\w{8}(-\w{4}){3}-\w{12} \w{64} .{500}", "00000000-0000-0000-0000-000000000000 " + "0" * 64 + " " * 501),
        (r"^.{0,1000000}\{99999\}", "a{99999}"),
    ],
    ids=["counts in a row", "a large upper bound"],
)
def test_everyday_counts_are_taken(pattern, text):
    assert patterns.compiled(pattern, "pattern").search(text)
