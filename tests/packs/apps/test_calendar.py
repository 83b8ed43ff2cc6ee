import pytest

pytestmark = [pytest.mark.needs("node"), pytest.mark.usefixtures("either_way")]


def calendar(desk, action, **arguments):
    return desk.ok("app", app="Calendar", action=action, **arguments)


def refused(desk, action, **arguments):
    return desk.refused("app", app="Calendar", action=action, **arguments)


def starts(desk, first, last):
    return [item["start"] for item in calendar(desk, "find_events", date_from=first, date_to=last, limit=50)["items"]]


def stored(world):
    return world["com.apple.iCal"]["calendars"][0]["events"]


def test_a_repeated_create_returns_the_same_event_however_its_time_is_written(desk, world):
    first = calendar(desk, "create_event", title="Call", start="2026-07-01T09:00", timezone="America/New_York")
    assert (first["start"], first["end"]) == ("2026-07-01T15:00:00+02:00", "2026-07-01T16:00:00+02:00")
    again = calendar(desk, "create_event", title="Call", start="2026-07-01T13:00Z", location="Elsewhere")
    assert (again["item_id"], again["existing"], len(stored(world))) == (first["item_id"], True, 1)
    assert "own location" in again["note"]


def test_racing_creates_make_one_event(desk, world):
    calls = [desk.begin("app", app="Calendar", action="create_event", title="A", start="2026-07-01") for _ in range(3)]
    assert len({call.result(60).data["item_id"] for call in calls}) == len(stored(world)) == 1


def test_whole_days_end_on_their_last_day_across_a_change_of_the_clocks(desk, world):
    made = calendar(desk, "create_event", title="Trip", start="2026-03-28", end="2026-03-30")
    assert (stored(world)[0]["startDate"], stored(world)[0]["endDate"]) == (
        "2026-03-27T23:00:00.000Z",
        "2026-03-30T21:59:59.000Z",
    )
    with world as data:  # As other versions of Calendar give it.
        data["apps"]["com.apple.iCal"]["calendars"][0]["events"][0]["endDate"] = "2026-03-30T22:00:00.000Z"
    assert (starts(desk, "2026-03-30", "2026-03-30"), starts(desk, "2026-03-31", "2026-04-05")) == (["2026-03-28"], [])
    moved = calendar(desk, "update_event", item_id=made["item_id"], start="2026-10-24")
    assert (moved["start"], moved["end"], moved["before"]["end"]) == ("2026-10-24", "2026-10-26", "2026-03-30")


def test_a_series_keeps_its_hour_skips_its_exceptions_and_ends(desk, world):
    rule = "RRULE:freq=weekly;until=20260406T070000Z"
    made = calendar(desk, "create_event", title="Stand-up", start="2026-03-09T09:00", recurrence=rule)
    with world as data:
        data["apps"]["com.apple.iCal"]["calendars"][0]["events"][0]["excludedDates"] = ["2026-03-23T08:00:00.000Z"]
    expected = ["2026-03-16T09:00:00+01:00", "2026-03-30T09:00:00+02:00", "2026-04-06T09:00:00+02:00"]
    assert starts(desk, "2026-03-10", "2026-05-01") == expected
    assert calendar(desk, "create_event", title="Stand-up", start="2026-03-30T09:00")["existing"]
    assert refused(desk, "update_event", item_id=made["item_id"], title="Sit-down")["code"] == "event_repeats"
    assert calendar(desk, "update_event", item_id=made["item_id"], title="Sit-down", series=True)["title"] == "Sit-down"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("FREQ=MONTHLY;BYDAY=+1WE,-1FR;COUNT=3", ["07-01", "07-31", "08-05"]),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=WE,SU;WKST=MO;UNTIL=20260715", ["07-01", "07-05", "07-15"]),
        ("FREQ=YEARLY;BYMONTH=7,8;BYMONTHDAY=1", ["07-01", "08-01"]),
    ],
)
def test_a_rule_is_read_back_in_any_spelling_and_made_once(desk, rule, expected):
    made = [calendar(desk, "create_event", title="Rent", start="2026-07-01T09:00", recurrence=rule) for _ in range(2)]
    assert (made[0]["outcome"], made[1]["existing"]) == ("confirmed", True)
    assert [start[5:10] for start in starts(desk, "2026-06-01", "2026-12-31")] == expected


@pytest.mark.parametrize("start", ["2026-07-05T10:00", "2026-06-20T10:00"])
def test_an_event_moves_either_way_and_keeps_its_length(desk, start):
    made = calendar(desk, "create_event", title="Lunch", start="2026-07-01T13:00", end="2026-07-01T13:45")
    assert calendar(desk, "update_event", item_id=made["item_id"], start=start)["end"] == f"{start[:11]}10:45:00+02:00"


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"start": "2026-03-29T02:30"}, "is skipped"),
        ({"start": "2026-10-25T02:30"}, "comes twice"),
        ({"start": "tomorrow"}, "not a time"),
        ({"end": "2026-06-30T10:00"}, "before"),
        ({"end": "2026-07-02"}, "both"),
        ({"timezone": "Mars/Base"}, "time zone"),
        ({"recurrence": "FREQ=SECONDLY"}, "RRULE"),
        ({"recurrence": "FREQ=DAILY;BYDAY=XX"}, "RRULE"),
        ({"calendar": "Holidays"}, "written to"),
    ],
)
def test_one_bad_event_among_several_creates_none(desk, world, wrong, cause):
    good = {"title": "Fine", "start": "2026-07-01T10:00"}
    assert cause in refused(desk, "create_event", events=[good, good | wrong])["message"]
    assert stored(world) == []


def test_several_are_created_in_one_call_in_the_calendar_that_is_named(desk, world):
    with world as data:
        data["apps"]["com.apple.iCal"]["calendars"].append({"name": "Work", "writable": True, "events": []})
    events = [{"title": "One", "start": "2026-07-01"}, {"title": "Two", "start": "2026-07-02", "calendar": "home"}]
    assert refused(desk, "create_event", events=events)["candidates"] == ["Home", "Work"]
    made = calendar(desk, "create_event", events=events, calendar="Work")["items"]
    assert [(item["calendar"], item["outcome"]) for item in made] == [("Work", "confirmed"), ("Home", "confirmed")]
    calendar(desk, "open_event", item_id=made[1]["item_id"])
    assert world.read()["shown"] == [made[1]["item_id"]]


@pytest.mark.parametrize("fault", ["late", "forgetful"])
def test_a_doubtful_write_is_unknown_and_is_not_tried_again(desk, world, fault):
    with world as data:
        data["fault"] = fault
    error = refused(desk, "create_event", title="Once", start="2026-07-01")
    assert (error["code"], error["outcome"], len(stored(world))) == ("outcome_unknown", "unknown", 1)


def test_a_time_that_was_worked_out_with_no_zone_is_marked_as_unconfirmed(desk, world, request):
    calendar(desk, "create_event", title="Stand-up", start="2026-03-09T09:00", recurrence="FREQ=WEEKLY;COUNT=2")
    items = calendar(desk, "find_events", date_from="2026-03-01", date_to="2026-03-31")["items"]
    by_script = "event_kit" not in request.fixturenames
    assert [item.get("time_unconfirmed", False) for item in items] == [False, by_script]
