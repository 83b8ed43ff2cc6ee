"""Skills: folders with a SKILL.md, in the Agent Skills format."""

from deskhand.base.manifest import Manifest

manifest = Manifest(
    __name__,
    "Find and read Agent Skills: instructions for particular kinds of work.",
    modules=("checks", "tools"),
    tools=("skill",),
    settings=(".settings:SkillSettings",),
    commands={"skill": "Deskhand's own Agent Skill."},
    has_resources=True,
    gpt_actions=("skill_list", "skill_get"),
)
