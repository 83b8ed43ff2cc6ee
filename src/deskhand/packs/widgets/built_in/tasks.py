"""One list of things to do."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator

from deskhand.packs.widgets.items import Item, Paged, Reference, Title, append, held, named, on_card, page
from deskhand.packs.widgets.runner import Run
from deskhand.widget import Arguments, Button, Form, Input, Problem, Row, Text, Widget

widget = Widget("tasks", "Tasks", "A list of things to do.")
LIMIT = 10_000


def _day(text: str) -> str:
    try:
        return text.strip() and date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise ValueError("write a day as 2026-03-01") from None


Day = Annotated[str, AfterValidator(_day)]


class Add(Arguments):
    title: Title
    due: Day = ""


@widget.action(changes=True, keywords="todo new create")
def add(context: Run, args: Add) -> Item:
    """Add a task. `due` is a day, as 2026-03-01."""
    return append(held(context, "tasks"), "task", LIMIT, title=args.title, done=False, due=args.due or None)


class List(Paged):
    done: bool | None = None
    """Only the completed tasks, or only the open ones."""


@widget.action(keywords="todo show pending")
def list_(context: Run, args: List) -> dict[str, Any]:
    """The tasks, oldest first."""
    return page(context, "tasks", [task for task in held(context, "tasks") if args.done in (None, task["done"])], args)


class OneTask(Arguments):
    task: Reference


def _named(context: Run, reference: str, *, exact: bool = False) -> Item:
    return named(held(context, "tasks"), reference, "task", "due", exact=exact)


def _set(context: Run, reference: str, **facts: Any) -> Item:
    (task := _named(context, reference)).update(facts)
    return task


@widget.action(changes=True, keywords="todo done finish tick check")
def complete(context: Run, args: OneTask) -> Item:
    """Mark a task as done."""
    return _set(context, args.task, done=True)


@widget.action(changes=True, keywords="todo undone untick")
def reopen(context: Run, args: OneTask) -> Item:
    """Mark a task as not done."""
    return _set(context, args.task, done=False)


class Update(OneTask):
    title: Title | None = None
    due: Day | None = None
    """An empty one removes the date."""


@widget.action(changes=True, keywords="todo edit deadline")
def update(context: Run, args: Update) -> Item:
    """Give a task another title, or a `due` day, as 2026-03-01."""
    if not (given := args.model_dump(exclude={"task"}, exclude_none=True)):
        raise Problem("Give a `title` or a `due` date.")
    (task := _named(context, args.task, exact=True)).update({k: v or None for k, v in given.items()})
    return task


@widget.action(changes=True, keywords="todo delete")
def remove(context: Run, args: OneTask) -> Item:
    """Remove a task, named by its id or its whole title."""
    held(context, "tasks").remove(task := _named(context, args.task, exact=True))
    return {"removed": task}


@widget.action(changes=True, keywords="todo")
def clear_done(context: Run, args: Arguments) -> Item:
    """Remove every completed task."""
    tasks = held(context, "tasks")
    context.data["tasks"] = left = [task for task in tasks if not task["done"]]
    return {"removed": len(tasks) - len(left)}


@widget.card
def card(context: Run) -> Iterator[Form | Row | Text | Button]:
    """The newest first. A task stays where it is when it is ticked."""
    tasks = held(context, "tasks")[::-1]
    yield Form("Add", "add", [Input("title", "New task")])
    for task in on_card(context, tasks):
        this, due = {"task": task["id"]}, task["due"] or ""
        late = not task["done"] and "" < due < date.today().isoformat()
        fields = [Input("title", "Title", task["title"]), Input("due", "Due, as 2026-03-01", due, required=False)]
        yield Row(
            task["title"],
            due and f"Due {due}",
            value="Late" if late else "",
            tone="bad",
            checked=task["done"],
            on_check=Button("Done", "reopen" if task["done"] else "complete", this),
            inside=[Form("Save", "update", fields, this, partial=True), Button("Remove", "remove", this)],
        )
    if not tasks:
        yield Text("Nothing to do. Add a task, or ask an agent to.", style="quiet")
    elif any(task["done"] for task in tasks):
        yield Button("Clear completed", "clear_done")
