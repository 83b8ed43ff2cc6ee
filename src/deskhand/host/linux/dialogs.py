import html
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from deskhand.host.linux.display import has_display
from deskhand.host.programs import Finder
from deskhand.host.running import dialog

if TYPE_CHECKING:
    from deskhand.host.linux.notifications import Notifications


class DesktopDialogs:
    """zenity, or else kdialog. Both read markup in their text, and zenity reads backslashes too."""

    def __init__(self, find: Finder) -> None:
        self._find = find
        self._notifications: Notifications | None = None

    def available(self) -> bool:
        return has_display() and bool(self._find("zenity") or self._find("kdialog"))

    async def choose(self, title: str, text: str, choices: Sequence[str]) -> str | None:
        # Numbered, so that a choice never reads as an option, and the answer needs no unescaping.
        labels = [f"{number}. {choice}" for number, choice in enumerate(choices, 1)]
        if zenity := self._find("zenity"):
            buttons = [f"--extra-button={label.replace('_', '__')}" for label in ("Later", *labels)]
            _, answer = await dialog(
                zenity,
                "--question",
                "--switch",
                "--no-markup",
                "--width=520",
                f"--title={title}",
                f"--text={text}",
                *buttons,
            )
        elif kdialog := self._find("kdialog"):
            rows = [part for label in labels for part in (label, label, "off")]
            _, answer = await dialog(kdialog, f"--title={title}", f"--radiolist={_rich(text)}", *rows)
        else:
            return None
        number = answer.partition(".")[0]
        return choices[int(number) - 1] if number.isdecimal() and 0 < int(number) <= len(choices) else None

    async def enter(self, title: str, text: str) -> str | None:
        if zenity := self._find("zenity"):
            plain = text.replace("\\", "\\\\").replace("_", "__")
            code, answer = await dialog(zenity, "--entry", "--width=520", f"--title={title}", f"--text={plain}")
        elif kdialog := self._find("kdialog"):
            code, answer = await dialog(kdialog, f"--title={title}", f"--inputbox={_rich(text)}")
        else:
            return None
        return answer if code == 0 else None

    async def notify(self, title: str, text: str, sound: str, clicked: Callable[[], None] | None = None) -> bool:
        if not has_display():
            return False
        from deskhand.host.linux.notifications import Notifications

        self._notifications = self._notifications or Notifications()
        return await self._notifications.show(title, text, clicked)

    async def close(self) -> None:
        if self._notifications:
            await self._notifications.close()


def _rich(text: str) -> str:
    return "<qt>" + html.escape(text).replace("\\", "&#92;").replace("\n", "<br>") + "</qt>"
