from deskhand.gate.checks import CheckContext, Finding, Verdict
from deskhand.packs.documents.pack import pack


@pack.check("Workflow linter")
def actionlint(context: CheckContext) -> Finding:
    if program := context.find_program("actionlint"):
        return Finding(Verdict.OK, program)
    fix = "Run `brew install actionlint`, or `go install github.com/rhysd/actionlint/cmd/actionlint@latest`."
    return Finding(Verdict.OFF, "GitHub workflows can be edited, and not validated.", fix)
