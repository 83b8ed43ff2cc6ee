import contextlib
import time

import pytest

from deskhand import __version__
from support import old_state


def test_this_version_has_left_a_folder():
    assert (old_state.RELEASED / f"home-{__version__}.tar.xz").exists(), "Run `python -m support.old_state` in tests"


@pytest.mark.linux
@pytest.mark.needs("git")
@pytest.mark.parametrize("archive", sorted(old_state.RELEASED.glob("home-*.tar.xz")), ids=lambda path: path.name)
@pytest.mark.usefixtures("home")
def test_what_a_release_stored_opens_whole(archive, monkeypatch):
    with old_state.the_place() as home:
        expected, clock = old_state.unpack(archive, home), time.time
        behind = clock() - expected["made_at"]  # Or retention would rightly have removed it all.
        monkeypatch.setattr(time, "time", lambda: clock() - behind)
        monkeypatch.setenv("HOME", str(home))
        with contextlib.closing(old_state.opened(home)) as desk:
            old_state.check_whole(desk, expected)
