"""What holds only so much says so when it is full, and keeps what it had. A limit that is far off is lowered."""

import os

import pytest

from deskhand.base.settings import MIB
from deskhand.packs.agents import lessons
from deskhand.packs.documents import threads
from deskhand.packs.plans import recipes
from deskhand.packs.widgets import runner
from support.disk import Sleeper, put

LOOK = [{"id": "look", "tool": "list_directory"}]


@pytest.mark.parametrize(
    ("module", "constant", "tool", "arguments", "code"),
    [
        (recipes, "RECIPE_LIMIT", "computer_plan", lambda n: {"steps": LOOK, "save_as_recipe": n}, "recipe_limit"),
        (
            lessons,
            "LIMIT",
            "lesson_record",
            lambda n: dict.fromkeys(("trigger_context", "mistake_pattern", "preferred_action"), n) | {"role": "coder"},
            "too_many_lessons",
        ),
    ],
    ids=["recipes", "lessons"],
)
def test_one_too_many_is_refused(desk, monkeypatch, module, constant, tool, arguments, code):
    monkeypatch.setattr(module, constant, 1)
    desk.configure(profile="trusted", shell={"enabled": True}).ok(tool, **arguments("apples"))
    error = desk.refused(tool, **arguments("trains"))
    assert (error["code"], error["outcome"], " 1 " in error["message"]) == (code, "not_executed", True)


def test_one_job_too_many_is_refused(desk):
    desk.configure(profile="trusted", shell={"enabled": True}, jobs={"limit": 1})
    desk.ok("start_background_job", command=str(Sleeper()))
    error = desk.refused("start_background_job", command=str(Sleeper()))
    assert (error["code"], error["outcome"], " 1 " in error["message"]) == ("too_many_jobs", "not_executed", True)


def test_a_widget_that_is_full_keeps_its_data(desk, monkeypatch):
    desk.ok("tasks_add", title="First")
    monkeypatch.setattr(runner, "DATA_LIMIT", 10)
    assert desk.refused("tasks_add", title="Second")["code"] == "widget_full"
    assert [task["title"] for task in desk.ok("tasks_list")["tasks"]] == ["First"]


def test_comments_have_a_length_and_a_number(desk, monkeypatch):
    monkeypatch.setattr(threads, "THREADS_LIMIT", 1)
    put(desk.work / "a.md", "x" * 4001)
    paper = "documents/" + desk.control("POST", "documents/open", path="a.md")["id"]
    revision = desk.control("POST", f"{paper}/merge")["revision"]

    def comment(length, body, expect=400):
        return desk.control("POST", f"{paper}/comments", expect, revision=revision, span=[0, length], body=body)

    assert "4,000" in comment(4001, "Why?")["message"]
    assert "8000" in comment(1, "x" * 8001)["message"].replace(",", "")
    comment(4000, "x" * 8000, 200)
    assert "up to 1 threads" in comment(1, "Why?")["message"]


def test_a_day_file_past_its_limit_is_named_and_the_others_are_read(desk):
    os.truncate(put(desk.state / "memory/2026-01-01.md"), 32 * MIB + 1)
    put(desk.state / "memory/2026-01-02.md", "- The kettle is blue\n")
    found = desk.configure(memory={"model": ""}).ok("memory_search", query="kettle")
    assert len(found["memories"]) == 1 and "2026-01-01.md is over 32 MiB" in str(found)


def test_a_skills_resource_past_its_limit_is_refused(desk):
    put(desk.state / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy up\n---\nDo it.")
    os.truncate(put(desk.state / "skills/tidy/notes.md"), 4 * MIB + 1)
    assert "over 4 MiB" in desk.refused("skill_get", name="tidy", resource="notes.md")["message"]
