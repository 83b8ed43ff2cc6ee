import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from deskhand.base.errors import Invalid
from deskhand.packs.documents.workflows.patches import KINDS, patched

WORKFLOW = """\
# 注释 😀
name: "CI"
on:
  push:
    branches:
      - main  # trunk
      - 'release/*'
  pull_request:
  release: {types: [published]}
env: &shared
  MODE: &mode 'fast'   # quoted

jobs:
  lint:
    runs-on: ubuntu-22.04  # pinned
    env: *shared
    steps:
    # first
    - uses: actions/checkout@v4
      with:
        depth: 1
    - name: Check
      run: |  # script
          make lint
          make docs

  test:
    needs: lint
    runs-on: [self-hosted, linux]
    steps:
      -   run: make test
# the end
"""
LINT, FIRST, SECOND = {"jobId": "lint"}, {"jobId": "lint", "stepIndex": 0}, {"jobId": "lint", "stepIndex": 1}
CHECKOUT = "    - uses: actions/checkout@v4\n      with:\n        depth: 1\n"
CHECK = "    - name: Check\n      run: |  # script\n          make lint\n          make docs\n"
TEST = WORKFLOW[WORKFLOW.index("\n  test:") : WORKFLOW.index("# the end")]
PUSH = {"event": "push", "filter": "branches"}
CASES = [
    ("workflow.set", {"path": "name", "value": "It's"}, '"CI"', '"It\'s"'),
    ("workflow.set", {"path": "env.MODE", "value": "slow"}, "'fast'", "'slow'"),
    ("workflow.set", {"path": "env.A\\.B", "value": "no"}, "# quoted\n", "# quoted\n  A.B: 'no'\n"),
    ("workflow.permissions.set", {"value": {"contents": "read"}}, "jobs:", "permissions:\n  contents: read\n\njobs:"),
    ("workflow.concurrency.set", {"value": "${{ github.ref }}"}, "\njobs:", "concurrency: ${{ github.ref }}\n\njobs:"),
    ("job.set", LINT | {"path": "runs-on", "value": "3.10"}, "ubuntu-22.04", "'3.10'"),
    ("job.set", LINT | {"path": "env.MODE", "value": "x"}, "env: *shared", "env:\n      MODE: x"),
    ("job.set", {"jobId": "test", "path": "runs-on[1]", "value": "a,b"}, "linux]", "'a,b']"),
    ("job.set", {"jobId": "test", "path": "a.b", "value": False}, "linux]\n", "linux]\n    a:\n      b: false\n"),
    ("job.create", {"jobId": "new"}, "# the", "\n  new:\n    runs-on: ubuntu-latest\n    steps: []\n# the"),
    ("job.delete", {"jobId": "test"}, TEST, ""),
    ("step.set", SECOND | {"path": "run", "value": "make lint\nmake all\n"}, "make docs", "make all"),
    ("step.set", SECOND | {"path": "name", "value": "a\nb"}, "Check", "|-\n        a\n        b"),
    ("step.set", SECOND | {"path": "if", "value": "!x"}, "make docs\n", "make docs\n      if: '!x'\n"),
    ("step.insert", LINT | {"index": 0, "step": {"run": "ls"}}, "    # first", "    - run: ls\n    # first"),
    (
        "step.insert",
        {"jobId": "test", "index": 1, "step": {"name": "a", "run": "b"}},
        "# the",
        "      -   name: a\n          run: b\n# the",
    ),
    ("step.delete", SECOND, CHECK, ""),
    ("step.delete", {"jobId": "test", "stepIndex": 0}, "\n      -   run: make test", " []"),
    (
        "step.move",
        LINT | {"fromIndex": 0, "toIndex": 1},
        f"    # first\n{CHECKOUT}{CHECK}",
        f"{CHECK}    # first\n{CHECKOUT}",
    ),
    ("with.set", FIRST | {"key": "depth", "value": "0"}, "depth: 1", "depth: '0'"),
    ("with.set", SECOND | {"key": "a.b", "value": 2}, "docs\n", "docs\n      with:\n        a.b: 2\n"),
    ("with.remove", FIRST | {"key": "depth"}, "      with:\n        depth: 1\n", ""),
    ("with.remove", FIRST | {"key": "absent"}, "", ""),
    ("needs.add", LINT | {"ref": "test"}, "*shared\n", "*shared\n    needs: [test]\n"),
    ("needs.add", {"jobId": "test", "ref": "lint"}, "", ""),
    ("needs.remove", {"jobId": "test", "ref": "lint"}, "    needs: lint\n", ""),
    ("trigger.setFilters", PUSH | {"value": ["main", "**"]}, "release/*", "**"),
    ("trigger.setFilters", PUSH | {"value": ["main"]}, "      - 'release/*'\n", ""),
    ("trigger.setFilters", PUSH | {"value": []}, "    branches:\n      - main  # trunk\n      - 'release/*'\n", ""),
    (
        "trigger.setFilters",
        {"event": "pull_request", "filter": "paths", "value": ["src"]},
        "pull_request:",
        "pull_request:\n    paths:\n      - src",
    ),
    ("trigger.setFilters", {"event": "release", "filter": "types", "value": ["published", "a"]}, "shed]", "shed, a]"),
]


def load(text):
    return YAML(typ="safe", pure=True).load(text)


@pytest.mark.parametrize(("kind", "patch", "old", "new"), CASES)
def test_a_patch_changes_its_own_bytes_alone(kind, patch, old, new):
    assert patched(WORKFLOW, [patch | {"kind": kind}]) == WORKFLOW.replace(old, new, 1)


@pytest.mark.parametrize(("kind", "patch", "old", "new"), CASES)
def test_tabs_before_comments_are_valid_and_stay(kind, patch, old, new):
    def tabbed(text):
        return text.replace("  # ", "\t# ").replace("\n  \t# ", "\n    # ")

    assert patched(tabbed(WORKFLOW), [patch | {"kind": kind}]) == tabbed(WORKFLOW.replace(old, new, 1))


def test_tabs_in_values_are_kept_when_an_alias_is_spelled_out():
    text = "on:\tpush\t\n\t\nenv: &e\n  A: a\tb\n  B: 'a\tb'\n  C: |\t# c\n    a\tb\n    \tc\nx: *e\n"
    result = patched(text, [{"kind": "workflow.set", "path": "x.D", "value": 1}])
    assert result.startswith(kept := text.removesuffix("x: *e\n"))
    assert load(result.removeprefix(kept))["x"] == {"A": "a\tb", "B": "a\tb", "C": "a\tb\n\tc\n", "D": 1}


JOB = "jobs:\n  b: {}\n  a:\n    name: a\n"
STEP = JOB + "    steps:\n    - uses: x\n"
FILTER = PUSH | {"kind": "trigger.setFilters"}


@pytest.mark.parametrize(
    ("before", "patch", "after"),
    [
        (
            "on:\n  - push # p\n  # - label\n  - 'fork' # f\n",
            FILTER | {"value": ["a"]},
            "on:\n  push: # p\n    branches:\n      - a\n  # - label\n  'fork': # f\n",
        ),
        ("on:\n- fork\n- push\n", FILTER | {"value": ["a"]}, "on:\n  fork:\n  push:\n    branches:\n      - a\n"),
        (
            "on:\n  push:\n    # tags: [v*]\n    branches: [a]\n",
            FILTER | {"value": []},
            "on:\n  push:\n    # tags: [v*]\n",
        ),
        (
            STEP + "      with:\n        # j: 2\n        k: 1\n",
            {"kind": "with.remove", "jobId": "a", "stepIndex": 0, "key": "k"},
            STEP + "        # j: 2\n",
        ),
        (
            JOB + "    needs:\n      # - c\n      - b\n",
            {"kind": "needs.remove", "jobId": "a", "ref": "b"},
            JOB + "      # - c\n",
        ),
        (
            JOB + "    if: |\n      a\n    needs:\n      # - c\n      - b\n",
            {"kind": "needs.remove", "jobId": "a", "ref": "b"},
            JOB + "    if: |\n      a\n    # - c\n",
        ),
        (
            JOB + "    if: >-\n      a &&\n      b\n",
            {"kind": "job.set", "jobId": "a", "path": "if", "value": "c || d"},
            JOB + "    if: >-\n      c || d\n",
        ),
        (
            "on: push\n",
            {"kind": "workflow.concurrency.set", "value": {"group": "myGroup", "cancelInProgress": True}},
            "on: push\nconcurrency:\n  group: myGroup\n  cancel-in-progress: true\n",
        ),
    ],
)
def test_comments_and_style_outlast_a_change_of_shape(before, patch, after):
    assert patched(before, [patch]) == after


def test_every_kind_has_a_case():
    assert {kind for kind, *_ in CASES} == set(KINDS)


@pytest.mark.parametrize("triggers", ["push", "[push, fork]", "\n  - push\n  - fork", "{push, fork}"])
def test_a_filter_is_added_however_the_triggers_are_written(triggers):
    text = patched(f"on: {triggers}\njobs: {{}}", [PUSH | {"kind": "trigger.setFilters", "value": ["1.0"]}])
    assert load(text)["on"] == {"push": {"branches": ["1.0"]}} | ({"fork": None} if "fork" in triggers else {})
    assert text.endswith("\njobs: {}")


def test_a_new_job_is_filled_by_the_patches_after_it():
    new = {"jobId": "new"}
    patches = [
        new | {"kind": "job.create"},
        new | {"kind": "step.insert", "index": 0, "step": {"run": "a\nb\n"}},
        {"kind": "needs.add", "jobId": "test", "ref": "new"},
    ]
    text = patched(WORKFLOW, patches)
    assert load(text)["jobs"]["new"]["steps"] == [{"run": "a\nb\n"}] and "needs: [lint, new]\n" in text


TRICKY = ["true", "no", "null", "~", "1e3", "010", "0x1F", "1:30", "2024-01-01", "", " a", "a: b", "a #b", "*a", "- a"]
STRINGS = st.sampled_from(TRICKY) | st.text("a1 :#'\"\\\n\t-{}[],&*|é\x07\u2028", max_size=8)
VALUES = st.recursive(
    STRINGS | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=4,
)
PLACES = ["name", "on.release.types", "on.release.new", "on.push", "on.pull_request", "jobs.lint.steps.1.run", "new"]


@given(st.sampled_from([*PLACES, "jobs.lint.steps.0", "jobs.test.runs-on", "on.push.branches.0"]), VALUES)
def test_any_value_reads_back_as_it_was_given(path, value):
    wanted = held = load(WORKFLOW)
    *above, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in above:
        held = held[step]
    held[last] = value
    assert load(patched(WORKFLOW, [{"kind": "workflow.set", "path": path, "value": value}])) == wanted


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        ({"kind": "job.set", "jobId": "nope", "path": "a", "value": 1}, "The jobs are: lint, test"),
        ({"kind": "workflow.set", "path": "jobs.nope.name", "value": 1}, "no job 'nope'"),
        ({"kind": "step.delete", "jobId": "test", "stepIndex": 1}, "no step 1"),
        ({"kind": "step.delete", "jobId": "test", "stepIndex": -1}, "stepIndex"),
        ({"kind": "job.set", "jobId": "test", "path": "steps.4.run", "value": 1}, "no step 4"),
        ({"kind": "job.set", "jobId": "test", "path": "needs.a", "value": 1}, "single value"),
        ({"kind": "job.set", "jobId": "test", "path": "name"}, "`value` is required"),
        ({"kind": "job.create", "jobId": "test"}, "already"),
        ({"kind": "needs.add", "jobId": "test", "ref": "nope"}, "no job 'nope'"),
        ({"kind": "workflow.set", "path": "a..b", "value": 1}, "dotted"),
        ({"kind": "trigger.setFilters", "event": "fork", "filter": "types", "value": []}, "does not run on"),
        ({"kind": "job.rename"}, "`kind` is one of"),
    ],
)
def test_a_bad_patch_says_why(patch, why):
    with pytest.raises(Invalid, match=why) as caught:
        patched(WORKFLOW, [patch])
    assert caught.value.code == "INVALID_PATCH"


def test_an_anchor_that_is_in_use_is_not_deleted():
    with pytest.raises(Invalid, match="no anchor"):
        patched("jobs:\n  a: &x {name: a}\n  b: *x\n", [{"kind": "job.delete", "jobId": "a"}])


@pytest.mark.parametrize("text", ["", "# Title\n\nText.", "a: 1", "jobs: [", "jobs: 1\n---\njobs: 2", "on: 1\non: 2"])
def test_what_is_no_workflow_is_refused(text):
    with pytest.raises(Invalid) as caught:
        patched(text, [])
    assert caught.value.code == "NOT_WORKFLOW"


def test_a_script_that_ends_the_file_gains_a_line_break_only_if_it_is_set_with_one():
    text = "name: a\njobs:\n  t:\n    steps:\n    - run: |\n        make"
    assert patched(text, [{"kind": "workflow.set", "path": "name", "value": "b"}]) == text.replace(": a", ": b")
    script = {"kind": "step.set", "jobId": "t", "stepIndex": 0, "path": "run", "value": "cd x\nmake\n"}
    assert patched(text, [script]) == text.replace("make", "cd x\n        make\n")
