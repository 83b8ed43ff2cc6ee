import time

import pytest

from deskhand.base.times import iso, moment, span


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), (" 1H 30 mins", 5400), ("2 days ago", None), ("", None)])
def test_a_span_is_units_and_nothing_else(text, seconds):
    assert span(text) == seconds


def test_a_moment_is_a_span_back_and_no_earlier_than_any_record():
    before = time.time()
    assert before <= moment("2 days ago") + 2 * 86_400 <= time.time()
    assert iso(moment("999999w")) == iso(0)
