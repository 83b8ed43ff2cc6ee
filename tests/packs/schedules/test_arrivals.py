"""Files that start runs."""

import os

import pytest

from deskhand.packs.schedules import arrivals
from support.disk import put, until

NOTE = 'basename "$DESKHAND_FILE" >> handled'


@pytest.fixture
def inbox(desk):
    (folder := desk.work / "inbox").mkdir()
    return folder


@pytest.fixture
def handled(person, desk, inbox):
    """The names that were handled. One more file is sent through, so that all before it have had their chance.
    Its name sorts last, for when their times are the same.
    """
    markers = []

    def names():
        markers.append(marker := f"яя-marker-{len(markers)}.txt")
        put(inbox / marker, "x")
        until(lambda: any(run.get("file", "").endswith(marker) for run in person.runs()), 60)
        person.idle()
        return sorted(name for run in person.runs() if "яя-marker" not in (name := os.path.basename(run["file"])))

    return names


def test_each_new_file_runs_once_and_its_name_stays_text(person, desk, inbox, handled):
    put(inbox / "was-there.txt", "x")
    person.add(on_file="inbox/*.txt", command=NOTE)
    names = ["$(touch oops) `touch oops`.txt", "-rf ' \" ; *.txt", "счёт 1.txt", "two\nlines.txt"]
    for name in (*names, "other.pdf", "deeper/a.txt", ".hidden.txt", "~$lock.txt"):
        put(inbox / name, "x")
    (inbox / "link.txt").symlink_to(inbox / "was-there.txt")
    assert handled() == sorted(names)
    assert all(f"{name}\n" in (desk.work / "handled").read_text() for name in names)
    assert not (desk.work / "oops").exists()


@pytest.mark.linux
def test_a_file_that_is_still_open_has_not_arrived(person, inbox, handled):
    person.add(on_file="inbox/*", command='cat "$DESKHAND_FILE"')
    with (inbox / "slow.txt").open("w") as file:
        print("first half", file=file, flush=True)
        assert handled() == []
        print("second half", file=file)
    until(lambda: person.runs()[0].get("output") == "first half\nsecond half")
    assert handled() == ["slow.txt"]


def test_a_download_runs_under_its_last_name(person, inbox, handled):
    person.add(on_file="inbox/*", command=NOTE)
    put(inbox / "a.pdf.crdownload", "x")
    put(inbox / "b.x7Kq.pdf.part", "x")
    put(inbox / "b.pdf")
    assert handled() == []
    (inbox / "a.pdf.crdownload").rename(inbox / "a.pdf")
    (inbox / "b.x7Kq.pdf.part").rename(inbox / "b.pdf")
    assert handled() == ["a.pdf", "b.pdf"]


@pytest.mark.parametrize("method", ["auto", "compare"])
@pytest.mark.parametrize(
    "command",
    [
        'cp "$DESKHAND_FILE" "${DESKHAND_FILE%.txt}-copy.txt"',
        'echo stamped >> "$DESKHAND_FILE"',
        'mv "$DESKHAND_FILE" "${DESKHAND_FILE%.txt}-done.txt"',
        "mkdir t; echo x > t/index.txt; rm -rf inbox/t; mv t inbox/",
    ],
)
def test_its_own_writes_do_not_start_it(person, desk, inbox, handled, command, method):
    desk.configure(undo={"method": method})
    person.add(on_file="inbox/**/*.txt", command=command)
    put(inbox / "a.txt", "x")
    person.ended()
    assert handled() == ["a.txt"] and len(person.runs()) == 2


def test_neither_a_rollback_nor_an_undo_brings_a_file_in_again(person, desk, inbox, handled):
    person.add(on_file="inbox/*.txt", command='mv "$DESKHAND_FILE" .', check="test ! -e bad.txt")
    for count, name in enumerate(("bad.txt", "good.txt"), 1):
        put(inbox / name, "x")
        run = person.ended(count)[0]
    handled()
    desk.control("POST", "undo", transaction_id=run["transaction_ids"][0])
    assert handled() == ["bad.txt", "good.txt"] == sorted(os.listdir(inbox))


@pytest.mark.parametrize("method", ["auto", "compare"])
def test_what_arrives_during_a_run_is_not_lost(person, desk, inbox, handled, method):
    desk.configure(undo={"method": method})
    person.add(on_file="inbox/*.txt", command="touch begun; until [ -e go ]; do sleep 0.05; done")
    put(inbox / "a.txt", "x")
    until((desk.work / "begun").exists)
    put(inbox / "b.txt", "x")
    (desk.work / "go").touch()
    assert handled() == ["a.txt", "b.txt"]


def test_the_same_name_can_arrive_again(person, inbox, handled):
    person.add(on_file="inbox/*.txt", command='rm "$DESKHAND_FILE"')
    for count in (1, 2):
        put(inbox / "export.txt", "x")
        person.ended(count)
    assert handled() == ["export.txt", "export.txt"]


def test_files_arrive_while_it_is_stopped_or_paused_and_in_a_folder_made_anew(person, desk, inbox, handled):
    person.add(on_file="inbox/*.txt", command=NOTE)
    put(inbox / "a.txt", "x")
    person.ended()
    desk.close()
    put(inbox / "b.txt", "x")
    desk._open()
    person.ended(2)
    person.do("pause")
    put(inbox / "c.txt", "x")
    person.do("resume")
    assert handled() == ["a.txt", "b.txt", "c.txt"]
    inbox.rename(desk.work / "old")
    put(inbox / "d.txt", "x")
    assert handled() == ["a.txt", "b.txt", "c.txt", "d.txt"]


def test_a_recipe_gets_the_file_and_its_own_output_is_no_arrival(person, desk, inbox, handled):
    sample = put(desk.work / "sample", "x")
    steps = [{"id": "w", "tool": "write_file", "arguments": {"path": f"{sample}.out", "content": "seen"}}]
    made = {"recipe_id": desk.ok("computer_plan", steps=steps, save_as_recipe="note")["recipe_id"]}
    desk.ok("recipe", action="update", **made, parameterize=[{"literal": str(sample), "param": "file"}])
    desk.ok("recipe", action="activate", **made, confirm=True)
    person.add(on_file="inbox/*", recipe="note")
    put(inbox / "{{file}} ${x}.txt", "x")
    assert person.ended()[0]["status"] == "succeeded"
    assert (inbox / "{{file}} ${x}.txt.out").read_text() == "seen"
    assert handled() == ["{{file}} ${x}.txt"]


@pytest.mark.parametrize("method", ["auto", "compare"])
def test_writes_that_change_nothing_do_not_start_it(person, desk, inbox, handled, method):
    desk.configure(undo={"method": method})
    put(inbox / "was-there.txt", "x\n")
    person.add(on_file="inbox/*.txt", command='for each in inbox/*.txt; do sort -o "$each" "$each"; done')
    put(inbox / "a.txt", "x\n")
    person.ended()
    desk.restart()
    assert handled() == ["a.txt"] and len(person.runs()) == 2


@pytest.mark.linux
@pytest.mark.parametrize(
    ("command", "check"),
    [
        ('cp "$DESKHAND_FILE" busy; rm "$DESKHAND_FILE"; sleep 0.5; cp busy "$DESKHAND_FILE"', "true"),
        ("date +%N > inbox/index.txt", "touch inbox/index.txt"),
        ('touch "$DESKHAND_FILE"', "false"),
    ],
)
def test_a_file_that_a_run_puts_back_or_touches_has_not_arrived(person, inbox, handled, command, check):
    person.add(on_file="inbox/*.txt", command=command, check=check)
    put(inbox / "a.txt", "x")
    person.ended()
    assert handled() == ["a.txt"] and len(person.runs()) == 2


@pytest.mark.linux
def test_an_edit_of_the_same_size_during_a_run_has_arrived(person, desk, inbox, handled):
    put(inbox / "was-there.txt", "1")
    person.add(on_file="inbox/*.txt", command="touch begun; until [ -e go ]; do sleep 0.05; done")
    put(inbox / "a.txt", "1")
    until((desk.work / "begun").exists)
    put(inbox / "was-there.txt", "2")
    put(inbox / "a.txt", "2")
    (desk.work / "go").touch()
    assert handled() == ["a.txt", "a.txt", "was-there.txt"]


def test_a_glob_takes_names_in_any_case_and_with_accents_stored_either_way(person, inbox, handled):
    person.add(on_file="inbox/re\u00e7u*.txt", command="true")
    put(inbox / "RE\u00c7U 1.TXT", "x")
    put(inbox / "rec\u0327u 2.txt", "x")
    assert len(person.ended(2)) == 2


def test_files_that_are_passed_over_are_put_in_order_once(inbox, monkeypatch):
    monkeypatch.setattr(arrivals, "QUIET_SECONDS", 0)
    watch, sorts = arrivals.Watch(str(inbox), "*", {}), []
    paths = [str(put(inbox / f"{number}.txt", "x")) for number in range(5)]
    watch.arriving = {path: (arrivals.stamp_of(path), 0) for path in paths}
    monkeypatch.setattr(arrivals, "sorted", lambda *given, **key: sorts.append(1) or sorted(*given, **key), False)
    for found in watch.whole():
        watch.take(*found)
    assert (list(watch.seen), sorts) == (paths, [1])


def test_a_file_whose_run_still_waits_for_approval_outlasts_a_restart(person, desk, inbox):
    person.add(on_file="inbox/*.txt", command=NOTE, network=True, max_runs=1)
    put(inbox / "a.txt", "x")
    until(lambda: [run["status"] for run in person.runs()] == ["waiting"], 60)
    desk.restart()
    until(lambda: [run["status"] for run in person.runs()] == ["waiting", "skipped"], 60)
    desk.approve(person.runs()[0])
    person.idle()
    assert (desk.work / "handled").read_text() == "a.txt\n"


def test_a_file_that_met_a_changed_recipe_is_handled_after_the_new_yes(person, desk, inbox):
    steps = [{"id": "w", "tool": "write_file", "arguments": {"path": "out", "content": "seen"}}]
    made = {"recipe_id": desk.ok("computer_plan", steps=steps, save_as_recipe="note")["recipe_id"]}
    desk.ok("recipe", action="activate", **made, confirm=True)
    person.add(on_file="inbox/*", recipe="note")
    desk.ok("recipe", action="update", **made, parameterize=[{"literal": "seen", "param": "file"}])
    desk.ok("recipe", action="activate", **made, confirm=True)
    arrived = put(inbox / "a.txt", "x")
    assert person.ended()[0]["status"] == "skipped"
    person.do("activate", digest=person.shown()["proposal"]["digest"])
    assert person.ended(2)[0]["status"] == "succeeded" and (desk.work / "out").read_text() == str(arrived)
