import json

import pytest

from support import surface

OLD = {"tool a": {}, "tool a.b": {"types": ["integer", "string"], "values": [1, "x"], "maximum": 9, "default": 1}}


def test_nothing_released_is_gone_or_narrower_and_all_that_is_new_is_in_the_snapshot():
    released, now = json.loads(surface.SNAPSHOT.read_text()), surface.current()
    assert surface.unannounced(surface.breaks(released, now)) == []
    assert now == released, "Run scripts/reference"


@pytest.mark.parametrize(
    "change",
    [{"types": ["string"]}, {"values": [1]}, {"maximum": 8}, {"minimum": 0}, {"default": 2}, {"required": True}],
)
def test_each_kind_of_narrowing_is_a_break(change):
    assert len(surface.breaks(OLD, OLD | {"tool a.b": OLD["tool a.b"] | change})) == 1


def test_a_removal_and_a_new_demand_are_breaks_and_an_addition_is_not():
    assert surface.breaks(OLD, {"tool a": {}}) == ["tool a.b is gone"]
    assert surface.breaks(OLD, OLD | {"tool a.c": {"required": True}}) == ["tool a.c is new and required"]
    wider = {"tool a.b": {"types": ["number", "string"], "default": 1}, "tool d": {}, "tool d.e": {"required": True}}
    assert surface.breaks(OLD, OLD | wider) == []


def test_a_break_is_let_through_only_with_its_upgrade_step():
    broken = ["tool a.b is gone", "tool a.c takes fewer types", "tool d is gone"]
    changelog = "| `a.b` is removed | Leave it out |\n| `a.c` takes only text | |\n| `d` asks first | Say yes |"
    assert surface.unannounced(broken, changelog) == broken[1:]
