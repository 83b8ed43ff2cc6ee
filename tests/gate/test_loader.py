"""Packs are imported on first use, by what their manifests say."""

import contextlib
import subprocess
import sys

import pytest

from deskhand.base.manifest import manifests
from deskhand.gate.loader import imported
from support.desk import Desk


@pytest.fixture
def lazy(home):
    with contextlib.closing(Desk(home, lazy=True)) as desk:
        yield desk


@pytest.mark.parametrize("manifest", manifests(), ids=lambda manifest: manifest.name)
def test_a_manifest_tells_the_truth_about_its_pack(manifest):
    pack = imported(manifest)
    assert {name.partition("_")[0] for tool in pack.tools for name in (tool.name, *tool.aliases)} == set(manifest.tools)
    assert {route.path.split("/")[1] for route in pack.routes} == set(manifest.routes)
    for_all = [resource for resource in pack.resources if not resource.needs]
    assert manifest.has_resources == bool(for_all or pack.prompts or pack.templates)


def test_the_settings_and_the_list_of_commands_import_no_packs_code():
    program = "import sys, deskhand.base.settings_file, deskhand.cli.app as a; a.build(); print(*sys.modules)"
    modules = [name.split(".") for name in subprocess.check_output([sys.executable, "-c", program], text=True).split()]
    inside = {parts[3] for parts in modules if parts[:2] == ["deskhand", "packs"] and len(parts) > 3}
    assert inside == {"settings", "switches"}


def test_a_call_or_a_route_loads_its_own_pack_alone(lazy):
    lazy.ok("list_directory")
    lazy.ok("tool_invoke", tool_name="skill_list")
    lazy.control("GET", "recipes")
    assert set(lazy.gate.packs.loaded) == {"files", "discovery", "skills", "plans"}


def test_a_tool_that_a_pack_makes_as_it_runs_is_found(lazy):
    assert lazy.ok("tasks_list")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"profile": "trusted", "shell": {"enabled": True}, "browser": {"allow": ["*"]}},
        {"tools": "full"},
        {"extra_tools": ["tasks_list"]},
    ],
)
def test_the_tools_that_are_listed_do_not_depend_on_what_was_loaded(lazy, settings):
    current, packs = lazy.configure(**settings).services.settings.current(), lazy.gate.packs
    lazy.submit(packs.load_listed(current)).result()
    first = lazy.services.catalog.listed(current)
    lazy.submit(packs.all()).result()
    assert lazy.services.catalog.listed(current) == first != []


def test_only_a_pack_with_work_left_is_loaded_with_no_call(lazy):
    lazy.submit(lazy.gate.packs.load_those_with_work()).result()
    assert lazy.gate.packs.loaded == {}
    lazy.ok("tasks_add", title="Water the plants")
    lazy.restart()
    lazy.submit(lazy.gate.packs.load_those_with_work()).result()
    assert set(lazy.gate.packs.loaded) == {"widgets"}
