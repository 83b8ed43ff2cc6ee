import contextlib

import pytest

from support.web import COMPANION, OWN, WEBKIT, Web, desk_with


def pytest_generate_tests(metafunc):
    if "rig" in metafunc.fixturenames:
        metafunc.parametrize("rig", [OWN, COMPANION, WEBKIT], indirect=True, scope="module")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that takes `chromium`, `own` or `personal` in place of `web` is about those ways to a browser alone."""
    ways = {"chromium": ("deskhand", "chrome"), "own": ("deskhand",), "personal": ("chrome",), "safari": ("safari",)}

    def applies(item):
        route = getattr(item, "callspec", None) and item.callspec.params.get("rig")
        return not route or all(route in routes for name, routes in ways.items() if name in item.fixturenames)

    items[:] = filter(applies, items)


@pytest.fixture(scope="module")
def rig(request):
    with desk_with(request.param) as desk:
        desk.spare = []
        yield desk


@pytest.fixture
def web(rig, site, request):
    shares = request.node.get_closest_marker("shares_a_tab")
    with contextlib.closing(Web(rig, site, rig.spare if shares else None)) as web:
        yield web


@pytest.fixture
def chromium(web):
    return web


@pytest.fixture
def own(web):
    return web


@pytest.fixture
def personal(web):
    return web


@pytest.fixture
def safari(web):
    return web
