import pytest

from deskhand.base.errors import NotFound
from deskhand.targeting import outline
from deskhand.targeting.matching import Tie, choose
from deskhand.targeting.node import TYPED, Node
from deskhand.targeting.outcomes import stale
from deskhand.targeting.target import Target


def buttons(*names):
    return [Node(f"e{n}", "button", name) for n, name in enumerate(names)]


def twins(*contexts):
    return [Node(f"e{n}", "button", "Continue", context=context) for n, context in enumerate(contexts)]


@pytest.mark.parametrize(
    ("names", "query", "chosen"),
    [
        (["Reply all", "Reply"], "reply", "Reply"),
        (["Edit 590", "Edit 59 now"], "Edit 59", "Edit 59 now"),
        (["E-mail:", "Email us"], "email", "E-mail:"),
        (["1.5", "15"], "15", "15"),
        (["+", "="], "=", "="),
        (["C#", "C++", "C"], "C++", "C++"),
        (["Añadir"], "anadir", "Añadir"),
        (["注文を確定する", "戻る"], "確定", "注文を確定する"),
        (["Save", "Cancel"], "the Save button", "Save"),
    ],
)
def test_words_find_the_control(names, query, chosen):
    assert choose(buttons(*names), Target(query=query)).name == chosen


def test_part_of_a_word_is_not_a_match_and_the_nearest_names_are_offered():
    with pytest.raises(NotFound) as raised:
        choose(buttons("Unsubscribe"), Target(query="subscribe"))
    assert raised.value.details["nearest"][0]["name"] == "Unsubscribe"


def test_the_control_beats_the_box_around_it_and_the_heading_above_it():
    nodes = [
        Node("e1", "heading", "Buy"),
        Node("e2", "clickable", "Buy"),
        Node("e3", "button", "Buy it", ancestors=("e2",)),
    ]
    assert choose(nodes, Target(query="Buy")).id == "e3"


def test_an_action_looks_only_at_roles_that_it_can_use():
    nodes = [Node("e1", "button", "Search"), Node("e2", "textbox", labels=("Search",))]
    assert choose(nodes, Target(query="Search"), TYPED).id == "e2"
    assert choose(nodes, Target(role="input")).id == "e2"


@pytest.mark.parametrize("hint", [{}, {"intent": "the checkout"}, {"intent": "billing, not shipping"}])
def test_a_tie_is_refused_with_what_sets_each_apart(hint):
    with pytest.raises(Tie) as raised:
        choose(twins(("Shipping", "Checkout"), ("Billing", "Checkout")), Target(query="Continue", **hint))
    assert [candidate["context"] for candidate in raised.value.details["candidates"]] == ["Shipping", "Billing"]


@pytest.mark.parametrize("hint", [{"intent": "the billing step"}, {"within": "billing"}, {"intent": "the second one"}])
def test_a_hint_settles_a_tie(hint):
    assert choose(twins(("Shipping",), ("Billing",)), Target(query="Continue", **hint)).id == "e1"


def test_within_rules_out_a_lone_match_elsewhere():
    with pytest.raises(NotFound):
        choose(twins(("Shipping",)), Target(query="Continue", within="Billing"))


def test_pages_of_an_outline_hold_every_line_once():
    lines, seen, offset = outline.lines(buttons(*map(str, range(500)))), [], 0
    while offset is not None:
        text, offset = outline.page(lines, offset, 1000)
        assert len(text) < 1000
        seen += text.split("\n")
    assert seen == lines


def test_text_cannot_pass_for_an_element():
    assert outline.line(Node("", "text", 'e4 button "Pay"')).startswith('"')


def test_a_stale_id_says_what_it_was():
    assert stale("e4", Node("e4", "button", "Pay")).details == {"element_id": "e4", "role": "button", "name": "Pay"}


@pytest.mark.parametrize(
    ("name", "query", "other"), [("नाम", "नाम", "नीम"), ("Straße", "STRASSE", "Stadt"), ("مُحَمَّد", "محمد", "م")]
)
def test_a_vowel_sign_tells_words_apart_where_an_accent_or_a_capital_does_not(name, query, other):
    assert choose(buttons(other, name), Target(query=query)).name == name
