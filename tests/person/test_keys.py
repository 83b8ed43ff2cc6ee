from concurrent.futures import ThreadPoolExecutor

import keyring

from deskhand.base.state import State
from deskhand.person.keys import Keys


def test_where_there_is_a_keychain_the_key_is_in_no_file(home, monkeypatch):
    keychain = {}
    monkeypatch.setattr(keyring, "set_password", lambda service, name, value: keychain.update({(service, name): value}))
    monkeypatch.setattr(keyring, "get_password", lambda *place: keychain.get(place))
    monkeypatch.setattr(keyring, "delete_password", lambda *place: keychain.pop(place))
    (state := State()).create()
    (keys := Keys(state)).save("service", "a-saved-key")
    assert (keys.place("service"), keys.get("service")) == ("keychain", "a-saved-key")
    assert "a-saved-key" not in (state.folder / "keys.json").read_text()
    keys.remove("service")
    assert (keys.place("service"), keychain) == (None, {})


def test_keys_that_are_saved_and_removed_together_undo_no_other(home, monkeypatch):
    monkeypatch.setattr(keyring, "set_password", lambda *_: None)
    (state := State()).create()
    names = [f"key{number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: (Keys(state).save(name, "value"), Keys(state).remove("another")), names))
    assert state.read("keys").keys() == set(names)
