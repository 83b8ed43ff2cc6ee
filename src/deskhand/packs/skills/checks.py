from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.packs.skills.catalog import SkillCatalog
from deskhand.packs.skills.pack import pack

SHOWN = 5


@pack.check("Skills")
def skills(context: CheckContext) -> list[Finding]:
    if context.services is None:
        return []
    survey = context.services.get(SkillCatalog).survey(context.settings, context.services.path_policy())
    return [
        Finding(Verdict.WARN, f"{path}: {problem}", f"Mend or remove {path}.", "skill_unusable")
        for path, problem in list(survey.problems.items())[:SHOWN]
    ] or [Finding(Verdict.OK, "Each can be read.")]
