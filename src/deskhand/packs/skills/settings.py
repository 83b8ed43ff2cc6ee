from deskhand.base.settings import Folder, Section, setting


class SkillSettings(Section):
    key = "skills"
    group = "Memory and skills"
    folders: list[Folder] = setting([], "Folders of skills, beside skills in the state folder.")
