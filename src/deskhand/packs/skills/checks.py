from deskhand.gate.checks import Finding, Scene, Verdict
from deskhand.packs.skills.library import Library
from deskhand.packs.skills.pack import pack

SHOWN = 5


@pack.check("Skills")
def skills(scene: Scene) -> list[Finding]:
    if scene.services is None:
        return []
    survey = scene.services.get(Library).survey(scene.settings, scene.services.reach())
    return [
        Finding(Verdict.WARN, f"{path}: {problem}", f"Mend or remove {path}.", "skill_unusable")
        for path, problem in list(survey.problems.items())[:SHOWN]
    ] or [Finding(Verdict.OK, "Each can be read.")]
