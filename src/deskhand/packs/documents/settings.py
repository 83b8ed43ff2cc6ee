from typing import Literal

from deskhand.base.settings import Section, setting

CjkRule = Literal["width", "brackets", "dashes", "quotes", "ellipses", "repeats", "spaces"]


class DocumentSettings(Section):
    key = "documents"
    group = "Documents"
    ask_to_save_as: bool = setting(True, "Ask before an agent saves a document in a new place.")
    cjk_quotes: Literal["curly", "corner"] = setting("curly", "The quotation marks that cjk-format gives CJK text.")
    cjk_skip: list[CjkRule] = setting([], "Rules that cjk-format leaves out.")
