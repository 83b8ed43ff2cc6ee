from deskhand.base.settings import Section, setting


class HookSettings(Section):
    key = "hooks"
    group = "Undo and records"
    prompts: bool = setting(True, "Show the start of each prompt, with secrets masked, as the name of its turn.")
