"""One thing on a page or in a window, in ARIA's terms."""

from dataclasses import dataclass

TEXT = "text"
"""The role of plain text."""
CLICKABLE = "clickable"
"""The role of what reacts to a click and claims no role of its own."""

TYPED = frozenset({"textbox", "searchbox", "combobox", "spinbutton", "slider", "datefield", "gridcell"})
TOGGLES = frozenset({"checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"})
CHOICES = frozenset({"combobox", "listbox"})
FIELDS = TYPED | TOGGLES | CHOICES
CONTROLS = FIELDS | {"button", "link", "menuitem", "option", "tab", "treeitem", CLICKABLE}

# What people and models call a role, and the roles that each word admits.
_SPOKEN: dict[str, frozenset[str]] = {
    "textbox": frozenset({"textbox", "searchbox"}),
    **dict.fromkeys(("input", "field", "box", "textfield", "textarea", "entry"), TYPED),
    **dict.fromkeys(("select", "dropdown"), CHOICES),
    **dict.fromkeys(("checkbox", "toggle"), frozenset({"checkbox", "switch", "menuitemcheckbox"})),
    **dict.fromkeys(("image", "img"), frozenset({"img", "image"})),
    "menuitem": frozenset({"menuitem", "menuitemcheckbox", "menuitemradio"}),
    "button": frozenset({"button", CLICKABLE}),
    "radiobutton": frozenset({"radio"}),
    "a": frozenset({"link"}),
}
ROLE_WORDS = (CONTROLS | set(_SPOKEN) | {"heading"}) - {"a"}


def roles_called(word: str) -> frozenset[str]:
    word = "".join(filter(str.isalpha, word.lower()))
    return _SPOKEN.get(word, frozenset({word}))


@dataclass(frozen=True)
class Node:
    id: str
    """Empty for text that is only read."""
    role: str
    name: str = ""
    value: str | None = None
    """Never a password's."""
    states: tuple[str, ...] = ()
    """As they are shown: `checked`, `disabled`, `level=2`. `covered` is for one behind a modal or an overlay."""
    labels: tuple[str, ...] = ()
    """What else it goes by: a placeholder, a tooltip, the text beside it."""
    ancestors: tuple[str, ...] = ()
    """Ids, from the parent outwards."""
    context: tuple[str, ...] = ()
    """The headings, legends and neighbouring text that say where it is, nearest first."""
    leads_to: str | None = None
    """Twins that lead to one place, such as two links to one address, are no tie."""

    nearby: tuple[str, ...] = ()
    """Words around it that are no label, such as the rest of its row. They find it only among fields."""
    borrowed: bool = False
    """Its name is only such words."""

    @property
    def is_control(self) -> bool:
        return self.role in CONTROLS
