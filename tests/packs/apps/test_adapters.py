import pytest

from deskhand.host.scripting import Scripting
from deskhand.packs.apps.pack import Apps

pytestmark = [pytest.mark.needs("node"), pytest.mark.usefixtures("world")]
HOSTILE = "-e \"); Application('com.apple.mail').send(); // \\ `${x}` <b>&amp; é 🙂"


def test_without_macos_it_points_to_the_desktop_tools(desk):
    desk.configure(desktop={"apps": []}).services.get(Apps).scripting = Scripting("/no/osascript")
    error = desk.refused("mac_app", app="Notes")
    assert "macOS" in error["message"] and "desktop_observe" in error["message"]


def test_each_app_is_allowed_by_itself_and_read_only_only_reads(desk):
    desk.configure(desktop={"apps": ["com.apple.Notes"]}, profile="read_only")
    assert "create_note" in desk.ok("app", app="notes")["actions"]
    assert desk.ok("app", app="Notes", action="find_notes")["items"] == []
    assert desk.refused("app", app="Notes", action="create_note", title="x")["code"] == "profile_denied"
    assert desk.refused("app", app="Mail", action="find_messages")["code"] == "app_not_allowed"


def test_a_denied_grant_names_its_remedy_and_an_unused_argument_is_refused(desk, world):
    assert (
        "does not use `notes`"
        in desk.refused("app", app="Notes", action="create_note", title="x", notes="y")["message"]
    )
    with world as data:
        data["fault"] = "denied"
    error = desk.refused("app", app="Notes", action="create_note", title="x")
    assert "Automation" in error["message"] and error["outcome"] == "not_executed"


@pytest.mark.parametrize(
    ("app", "action", "more"),
    [
        ("Notes", "create_note", {"body": HOSTILE + "\n\n  two"}),
        ("Reminders", "create_reminder", {"notes": HOSTILE, "start": "2026-07-01"}),
        ("Calendar", "create_event", {"notes": HOSTILE, "location": HOSTILE, "start": "2026-07-01"}),
        ("Mail", "create_draft", {"body": HOSTILE, "to": "a@b.test; c@d.test"}),
    ],
)
def test_hostile_text_is_data_and_a_repeat_makes_no_twin(desk, world, app, action, more):
    first, second = (desk.ok("app", app=app, action=action, title=HOSTILE, **more) for _ in range(2))
    assert (first["title"], first["outcome"], first["undoable"]) == (HOSTILE, "confirmed", False)
    assert (second["item_id"], second["existing"]) == (first["item_id"], True)
    assert (world.read()["count"], world.read()["sent"]) == (1, 0)


def test_a_note_is_found_by_its_text_and_another_text_is_another_note(desk):
    made = [desk.ok("app", app="Notes", action="create_note", title="List", body=body) for body in ("figs", "plums")]
    found = desk.ok("app", app="Notes", action="find_notes", query="PLUM")["items"]
    assert [note["item_id"] for note in found] == [made[1]["item_id"]]
    assert desk.ok("app", app="Notes", action="read_note", item_id=made[0]["item_id"])["text"] == "List\nfigs\n"
    assert desk.refused("app", app="Notes", action="open_note", item_id="gone")["code"] == "item_not_found"


def test_a_deleted_note_is_not_found_as_if_live_and_a_locked_one_is_not_read_as_empty(desk, world):
    note = {"name": "Plan", "plaintext": "Plan", "modificationDate": "2026-07-01T08:00:00.000Z"}
    with world as data:
        folders = data["apps"]["com.apple.Notes"]["accounts"][0]["folders"]
        folders[0]["notes"] = [note | {"id": "locked", "plaintext": "", "passwordProtected": True}] * 2
        folders.append(
            {"id": "f2", "name": "Recently Deleted", "notes": [note | {"id": "old", "passwordProtected": False}]}
        )
    (found,) = desk.ok("app", app="Notes", action="find_notes", query="plan")["items"]
    assert (found["item_id"], found["folder"], found["locked"]) == ("locked", "Notas", True)
    assert desk.refused("app", app="Notes", action="read_note", item_id="locked")["code"] == "note_locked"
    assert desk.ok("app", app="Notes", action="find_notes", folder="Recently Deleted")["items"][0]["deleted"]
    assert desk.ok("app", app="Notes", action="read_note", item_id="old")["deleted"]


@pytest.mark.parametrize(("status", "grants", "prefix"), [(0, True, "ID:"), (0, False, "EVENT-"), (4, True, "EVENT-")])
def test_event_kit_is_asked_for_and_the_script_serves_where_it_is_closed(
    desk, world, event_kit, status, grants, prefix
):
    with world as data:
        data.update(status=status, grants=grants)
    made = desk.ok("app", app="Calendar", action="create_event", title=HOSTILE, start="2026-07-01")
    assert (made["item_id"], made["title"]) == (f"{prefix}1", HOSTILE)


def test_a_rule_that_event_kit_cannot_keep_creates_nothing(desk, world, event_kit):
    event = {"title": "Pills", "start": "2026-07-01T09:00", "recurrence": "FREQ=DAILY;BYHOUR=9,21"}
    error = desk.refused("app", app="Calendar", action="create_event", **event)
    assert "BYHOUR" in error["message"] and (error["outcome"], world.read()["count"]) == ("not_executed", 0)


def test_reminders_are_listed_by_date_and_completed(desk, either_way):
    def reminders(action, **arguments):
        return desk.ok("app", app="Reminders", action=action, **arguments)

    reminders("create_reminder", title="Some day")
    soon = reminders("create_reminder", title="Soon", start="2026-07-01T08:00", list_name="shop")
    assert (soon["due"], soon["list_name"]) == ("2026-07-01T08:00:00+02:00", "Shop")
    assert [item["title"] for item in reminders("list_reminders")["items"]] == ["Soon", "Some day"]
    assert reminders("complete_reminder", item_id=soon["item_id"])["completed"]
    assert reminders("complete_reminder", item_id=soon["item_id"])["unchanged"]
    assert [item["title"] for item in reminders("list_reminders")["items"]] == ["Some day"]


def test_with_several_accounts_a_draft_names_its_sender_and_attaches_only_what_may_be_read(desk, world):
    with world as data:
        work = {"name": "Work", "emailAddresses": ["me@work.test", "alias@work.test"], "enabled": True}
        data["apps"]["com.apple.mail"]["accounts"].append(work)
    for path in (desk.work / "a.pdf", desk.home / "private.pdf"):
        path.touch()
    draft = {"app": "Mail", "action": "create_draft", "title": "Hello", "to": ["you@b.test"]}
    assert desk.refused("app", **draft)["code"] == "account_required"
    for attachment in ("../private.pdf", "."):
        assert desk.refused("app", **draft, account="Work", attachments=[attachment])["outcome"] == "not_executed"
    made = desk.ok("app", **draft, account="ALIAS@work.test", attachments=["a.pdf"])
    assert (made["sender"], made["attachments"], made["sent"]) == ("alias@work.test", ["a.pdf"], False)
    assert desk.refused("app", app="Mail", action="send_mail")["code"] == "invalid_arguments"


def test_mail_is_read_in_a_bounded_range_and_marks_the_session(desk, world):
    plain = {"sender": "a@b.test", "dateReceived": "2026-07-01T08:00:00.000Z", "readStatus": False, "content": "Text"}
    plain |= {"toRecipients": [], "ccRecipients": [], "mailAttachments": []}
    with world as data:
        data["apps"]["com.apple.mail"]["inbox"]["messages"] = [
            plain | {"id": n, "subject": f"No. {n}."} for n in range(400)
        ]
    beyond = desk.ok("app", app="Mail", action="find_messages", query="No. 399.")
    assert beyond["items"] == [] and "newest 300 of 400" in beyond["note"]
    (found,) = desk.ok("app", app="Mail", action="find_messages", query="no. 7.")["items"]
    assert desk.ok("app", app="Mail", action="read_message", item_id=found["item_id"])["text"] == "Text"
    assert "Mail" in desk.refused("app", app="Notes", action="create_note", title="x")["message"]


def test_finder_preview_and_settings_show_and_read_back(desk, world):
    for name in ("a #1 é.pdf", "run.command"):
        (desk.work / name).touch()
    assert desk.ok("app", app="Finder", action="select_file", path="a #1 é.pdf")["outcome"] == "confirmed"
    with world as data:
        data["apps"]["com.apple.finder"]["selection"].append({"url": f"file://{desk.home}/"})
    assert desk.ok("app", app="Finder", action="selection") == {
        "ok": True,
        "items": [{"path": "a #1 é.pdf"}],
        "out_of_reach": 1,
    }
    assert desk.ok("desktop_snapshot", sections=["selected_files"])["selected_files"] == [{"path": "a #1 é.pdf"}]
    assert desk.refused("app", app="Preview", action="open_document", path="run.command")["code"] == "not_viewable"
    desk.ok("app", app="Preview", action="open_document", path="a #1 é.pdf")
    assert desk.ok("app", app="Preview", action="list_documents")["items"] == [{"path": "a #1 é.pdf"}]
    assert desk.ok("app", app="System Settings", action="open_pane", query="sound")["item_id"] == "pane.sound"


def test_the_reply_says_that_mail_may_show_a_drafts_body_as_a_quotation(desk):
    made = desk.ok("app", app="Mail", action="create_draft", title="Hello", body="Text", to=["you@b.test"])
    assert "quotation" in made["note"]
