import os
import shlex

from deskhand.base.extras import remedy
from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.packs.memory.meaning import Meaning
from deskhand.packs.memory.pack import pack
from deskhand.packs.memory.settings import MemorySettings


@pack.check("Memory")
def memory(context: CheckContext) -> Finding:
    folder = os.path.expanduser(context.settings.of(MemorySettings).folder or context.state.folder / "memory")
    if os.path.lexists(folder) and not (os.path.isdir(folder) and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
        fix = f"Run `chmod u+rwx {shlex.quote(folder)}`, or `deskhand config set memory.folder DIR`."
        return Finding(Verdict.FAIL, f"{folder} is not a folder that Deskhand can write.", fix, "memory_folder")
    if context.services is None:
        return Finding(Verdict.OFF, "Its search is checked while Deskhand runs.")
    if not (meaning := context.services.get(Meaning)).installed:
        return Finding(
            Verdict.OK, "It is searched by words.", f"An extra searches by meaning too. {remedy('semantic')}"
        )
    if meaning.problem:
        fix = "Name another in memory.model, or search by words alone: `deskhand config set memory.model ''`"
        return Finding(Verdict.WARN, meaning.problem, fix, "memory_model")
    return Finding(Verdict.OK, "It is searched by words" + (" and by meaning." if meaning.model else "."))
