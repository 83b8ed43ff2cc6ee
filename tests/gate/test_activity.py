import asyncio
import time


def test_each_call_is_recorded_without_its_content_and_totalled_by_day(desk):
    desk.ok("write_file", path="a.txt", content="what was written")
    desk.agent("other").refused("read_file", path="~/.ssh/config")
    calls = desk.control("GET", "activity")
    assert [(call["tool"], call["client"], call["outcome"], call["summary"]) for call in calls] == [
        ("read_file", "other", "refused", "~/.ssh/config"),
        ("write_file", "tester", "ok", "a.txt"),
    ]
    assert "what was written" not in str(calls) and all(call["duration_ms"] > 0 for call in calls)
    (today,) = desk.control("GET", "usage")["days"]
    assert (today["calls"], today["problems"]) == (2, 1)
    assert [event["kind"] for event in desk.control("GET", "security-events")] == ["protected_path"]


def test_with_recording_off_nothing_is_kept(desk):
    desk.configure(activity={"enabled": False}).ok("list_directory")
    assert desk.control("GET", "activity") == desk.control("GET", "usage")["days"] == []


def test_erasing_leaves_nothing_in_the_files(desk):
    desk.refused("read_file", path="a-telling-name")
    assert desk.control("GET", "activity")
    desk.control("DELETE", "activity")
    assert desk.control("GET", "activity") == desk.control("GET", "usage")["days"] == []
    assert not any(b"a-telling-name" in file.read_bytes() for file in desk.state.glob("deskhand.db*"))


def test_records_are_kept_for_the_days_that_are_set(desk, monkeypatch):
    desk.ok("list_directory")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 31 * 86_400)
    desk.services.tidy()
    assert len(desk.control("GET", "activity")) == 1
    desk.control("PUT", "settings/activity.keep_days", value=30)
    assert desk.control("GET", "activity") == desk.control("GET", "usage?days=365")["days"] == []


def test_only_the_latest_calls_are_kept_and_the_totals_count_all(desk):
    desk.configure(activity={"keep_calls": 2})
    for name in "abc":
        desk.ok("write_file", path=name, content="")
    assert [call["summary"] for call in desk.control("GET", "activity")] == ["c", "b"]
    assert desk.control("GET", "usage")["days"][0]["calls"] == 3


def test_a_document_call_is_recorded_with_its_file(desk):
    desk.ok("write_file", path="a.md", content="# A\n")
    desk.ok("document", action="read", filePath="a.md")
    assert desk.control("GET", "activity")[0]["summary"] == "read a.md"


def test_a_security_event_from_another_thread_is_written_without_waiting_for_a_call(desk):
    activity, count = desk.services.activity, "SELECT count(*) FROM security_events"

    async def noted():
        with desk.services.events.listen() as listener:
            flushing = asyncio.create_task(activity.keep_flushing())
            await listener.next()
            await asyncio.to_thread(activity.security, "paused", "person", "", "")
            await listener.next()
            flushing.cancel()

    asyncio.run(asyncio.wait_for(noted(), 20), debug=True)  # Debug mode refuses a wake-up from the wrong thread.
    assert desk.services.database.row(count)[0] == 1


def security_events(control):
    return [(event["kind"], event["client"], event["detail"]) for event in reversed(control("GET", "security-events"))]


def test_each_changed_setting_is_one_security_event_even_if_deskhand_was_not_running(desk):
    desk.control("PUT", "settings/web.allow", value=["a.test"])
    desk.services.settings.set("web.allow", [])
    desk.services.settings.set("messenger.profiles.work.allow", ["send"])
    desk.restart()
    desk.restart()
    assert security_events(desk.control) == [
        ("setting_changed", "person", 'web.allow = ["a.test"]'),
        ("setting_changed", "", 'messenger.profiles.work.allow = ["send"]'),
        ("setting_changed", "", "web.allow = []"),
    ]


def test_broken_settings_are_not_taken_for_a_change(desk):
    text = (file := desk.services.settings.path).read_text()
    file.write_text(text + "[")
    desk.restart()
    file.write_text(text)
    desk.restart()
    assert security_events(desk.control) == []
