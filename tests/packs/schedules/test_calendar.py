"""When calendars run, under a clock that the test moves."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from deskhand.packs.schedules import cron, scheduler
from support.disk import until

TICK = "echo x >> ticks"
UNTIL_GO = "touch begun; until [ -e go ]; do sleep 0.05; done"


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def clock(person, monkeypatch):
    def set_to(text, *, wait=True):
        monkeypatch.setattr(scheduler, "now", lambda: at(text))
        person.look()
        if wait:
            person.idle()

    set_to("2024-03-01T00:00Z")
    return set_to


def times(rule, zone, start, count):
    found, moment = [], at(start)
    for _ in range(count):
        moment = cron.next_time(rule, ZoneInfo(zone), moment)
        found.append(datetime.fromtimestamp(moment, ZoneInfo(zone)).strftime("%d %H:%M%z"))
    return found


@pytest.mark.parametrize(
    ("rule", "zone", "start", "expected"),
    [
        ("30 2 * * *", "Europe/Berlin", "2024-03-30T00:00Z", ["30 02:30+0100", "31 03:00+0200", "01 02:30+0200"]),
        ("30 2 * * *", "Europe/Berlin", "2024-10-26T12:00Z", ["27 02:30+0200", "28 02:30+0100"]),
        ("30 2 * * *", "Europe/Berlin", "2024-10-27T02:15+01:00", ["28 02:30+0100"]),
        ("0 * * * *", "Europe/Berlin", "2024-10-26T23:30Z", ["27 02:00+0200", "27 02:00+0100", "27 03:00+0100"]),
        ("@daily", "America/Santiago", "2024-09-07T12:00Z", ["08 01:00-0300", "09 00:00-0300"]),
        ("15 2 * * *", "Australia/Lord_Howe", "2024-10-05T00:00Z", ["06 02:30+1100", "07 02:15+1100"]),
        ("0 9 L * *", "Asia/Kolkata", "2024-02-01T00:00Z", ["29 09:00+0530", "31 09:00+0530"]),
        (" 0  8 * * Mon-Fri\n", "UTC", "2024-03-01T09:00Z", ["04 08:00+0000"]),
    ],
)
def test_times_across_changes_of_the_clocks(rule, zone, start, expected):
    assert times(rule, zone, start, len(expected)) == expected


@pytest.mark.parametrize(
    ("wanted", "code"),
    [
        ({"cron": "every morning"}, "invalid_cron"),
        ({"cron": "0 0 8 * * *"}, "invalid_cron"),
        ({"cron": "61 * * * *"}, "invalid_cron"),
        ({"cron": "0 0 31 2 *"}, "invalid_cron"),
        ({"cron": "@daily", "timezone": "Mars/Olympus"}, "invalid_timezone"),
        ({"cron": "@daily", "timezone": "../../etc/passwd"}, "invalid_timezone"),
        ({"on_file": "inbox/"}, "invalid_pattern"),
        ({"cron": "@daily", "on_file": "*"}, "invalid_arguments"),
    ],
)
def test_a_bad_rule_is_refused_and_nothing_is_stored(person, desk, wanted, code):
    assert person.add(command=TICK, expect=400, **wanted)["code"] == code
    assert desk.control("GET", "schedules") == []


def test_it_runs_at_its_time_and_only_once(person, clock):
    person.add(cron="0 9 * * *", timezone="America/New_York", command=TICK)
    clock("2024-03-01T13:59:59Z")
    assert person.runs() == []
    for moment in ("14:00:00", "14:00:01", "13:30:00", "14:00:00", "23:00:00"):  # The clock is also set back.
        clock(f"2024-03-01T{moment}Z")
    assert [(run["trigger"], run["status"]) for run in person.runs()] == [("calendar", "succeeded")]
    assert at(person.shown()["next_at"]) == at("2024-03-02T14:00Z")


def test_a_week_of_sleep_is_made_up_for_once(person, clock, desk):
    person.add(cron="@hourly", command=TICK)
    clock("2024-03-08T10:20Z")
    clock("2024-03-08T10:21Z")
    assert [run["trigger"] for run in person.runs()] == ["missed"]
    assert (desk.work / "ticks").read_text() == "x\n"


def test_a_time_missed_while_stopped_runs_once_and_no_restart_repeats_it(person, clock, desk, monkeypatch):
    person.add(cron="0 3 * * *", timezone="UTC", command=TICK)
    desk.close()
    monkeypatch.setattr(scheduler, "now", lambda: at("2024-03-04T08:00Z"))
    desk._open()
    person.ended()
    desk.restart()
    clock("2024-03-04T08:01Z")
    assert (desk.work / "ticks").read_text() == "x\n"


def test_runs_do_not_overlap(person, clock, desk):
    person.add(cron="* * * * *", command=UNTIL_GO)
    for minute in (1, 2, 3, 4):
        clock(f"2024-03-01T00:0{minute}Z", wait=False)
    assert person.do("run", expect=409)["code"] == "schedule_running"
    (desk.work / "go").touch()
    assert [run["status"] for run in person.ended()] == ["skipped", "succeeded"]


def test_only_a_few_run_at_once_and_the_rest_follow(person, clock, desk):
    for number in range(scheduler.AT_ONCE + 2):
        person.add(f"job{number}", cron="@hourly", command=UNTIL_GO)
    clock("2024-03-01T01:00Z", wait=False)
    assert len(person.scheduler.running) == scheduler.AT_ONCE
    (desk.work / "go").touch()
    for number in range(scheduler.AT_ONCE + 2):
        assert [run["status"] for run in person.ended(name=f"job{number}")] == ["succeeded"]


def test_it_follows_the_computer_to_another_zone(person, clock, monkeypatch):
    monkeypatch.setattr(scheduler, "CLOCK_SECONDS", 0.05)
    person.add(cron="0 9 * * *", command=TICK)
    for zone, expected in (("Europe/Lisbon", "2024-03-01T09:00Z"), ("America/Lima", "2024-03-01T14:00Z")):
        monkeypatch.setenv("TZ", zone)
        until(lambda expected=expected: at(person.shown()["next_at"]) == at(expected))


def test_a_clock_that_was_years_ahead_does_not_end_the_schedule(person, clock, monkeypatch):
    monkeypatch.setattr(scheduler, "CLOCK_SECONDS", 0.05)
    person.add(cron="0 9 * * *", timezone="UTC", command=TICK)
    clock("2039-01-01T00:00Z")
    clock("2024-03-01T01:00Z")
    until(lambda: at(person.shown()["next_at"]) == at("2024-03-01T09:00Z"))


def test_pausing_it_drops_its_times_and_pausing_deskhand_only_delays_them(person, clock, desk):
    person.add(cron="@hourly", command=TICK)
    person.do("pause")
    clock("2024-03-01T05:30Z")
    person.do("resume")
    desk.control("POST", "pause")
    clock("2024-03-01T08:30Z")
    assert person.runs() == []
    desk.control("POST", "resume")
    clock("2024-03-01T08:31Z")
    assert [run["trigger"] for run in person.runs()] == ["missed"]


def test_limits_on_runs(person, clock):
    person.add(cron="* * * * *", command=TICK, runs_per_hour=1, max_runs=2)
    for moment in ("00:01", "00:02", "00:03", "01:02", "03:00"):
        clock(f"2024-03-01T{moment}Z")
    assert [run["status"] for run in person.runs()] == ["succeeded", "skipped", "succeeded"]
    assert person.shown()["paused"] == "It has had all its runs."


def test_it_pauses_after_failures_in_a_row_and_says_so(person, clock, desk):
    person.add(cron="@hourly", command="test -e good && rm good", max_failures=2)
    clock("2024-03-01T01:00Z")
    (desk.work / "good").touch()
    for hour in (2, 3, 4, 5):
        clock(f"2024-03-01T0{hour}:00Z")
    assert [run["status"] for run in person.runs()] == ["failed", "failed", "succeeded", "failed"]
    assert "job paused after failing" in desk.control("GET", "status")["troubles"][0]
    until(lambda: "It is paused. It failed 2 times in a row." in desk.services.inbox.notices[0].text)


def test_a_time_whose_run_still_waits_for_approval_outlasts_a_restart(person, clock, desk):
    person.add(cron="0 3 * * *", timezone="UTC", command=TICK, network=True)
    clock("2024-03-01T03:00Z", wait=False)
    until(lambda: [run["status"] for run in person.runs()] == ["waiting"], 60)
    desk.restart()
    until(lambda: [run["status"] for run in person.runs()] == ["waiting", "skipped"], 60)
    desk.approve(person.runs()[0])
    person.idle()
    desk.restart()
    clock("2024-03-01T03:01Z")
    assert (len(person.runs()), (desk.work / "ticks").read_text()) == (2, "x\n")
