"""Keys for outside services: in the system's keychain, or in an owner-only file where there is none. These block."""

import contextlib

from deskhand.base.state import State


class Keys:
    def __init__(self, state: State) -> None:
        self._state = state
        self._service = f"Deskhand ({state.folder})"

    def place(self, name: str) -> str | None:
        """`keychain`, `file`, or None if no key is saved. Asking does not open the keychain."""
        saved = self._state.read("keys").get(name)
        return None if saved is None else "file" if "value" in saved else "keychain"

    def get(self, name: str) -> str | None:
        if self.place(name) != "keychain":
            return self._state.read("keys").get(name, {}).get("value")  # type: ignore[no-any-return]
        import keyring.errors

        with contextlib.suppress(keyring.errors.KeyringError):
            return keyring.get_password(self._service, name)
        return None

    def save(self, name: str, value: str) -> None:
        import keyring.errors

        try:
            keyring.set_password(self._service, name, value)
            saved = {}
        except keyring.errors.KeyringError:
            saved = {"value": value}
        with self._state.changing("keys") as keys:
            keys[name] = saved

    def remove(self, name: str) -> None:
        if self.place(name) == "keychain":
            import keyring.errors

            with contextlib.suppress(keyring.errors.KeyringError):
                keyring.delete_password(self._service, name)
        with self._state.changing("keys") as keys:
            keys.pop(name, None)
