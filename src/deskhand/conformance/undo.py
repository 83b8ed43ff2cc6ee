"""The undo contract, on the disk that the home folder is on, by whichever method this system uses."""

import os
from typing import Any

from deskhand import host
from deskhand.base.errors import Conflict, Unavailable
from deskhand.conformance.checks import require
from deskhand.conformance.sandbox import Project

ATTRIBUTE = {"user.deskhand": b"sample"}


def _contents(project: Project) -> dict[str, tuple[int, bytes | str]]:
    return {
        str(path.relative_to(project.folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else "",
        )
        for path in project.folder.rglob("*")
    }


async def _undo(project: Project, change: dict[str, Any]) -> dict[str, Any]:
    require(change.get("transaction_id"), change)
    return await project.call("file_transaction_undo", transaction_id=change["transaction_id"])


async def _comes_back(project: Project, command: str) -> None:
    before, change = _contents(project), await project.succeed(command)
    require((after := _contents(project)) != before, "no change")
    undone = await _undo(project, change)
    require(_contents(project) == before, _contents(project))
    await _undo(project, undone)
    require(_contents(project) == after, _contents(project))


async def an_edit_is_undone_byte_for_byte(project: Project) -> None:
    path, before = project.put("notes.txt", "\ufeffFriday\r\naño\r\n"), _contents(project)
    change = await project.call("edit_file", path=str(path), old_string="Friday", new_string="Monday")
    require(b"Monday" in path.read_bytes(), "no change")
    await _undo(project, change)
    require(_contents(project) == before, _contents(project))


async def a_removed_folder_comes_back_with_its_modes_and_links(project: Project) -> None:
    project.put("photos/2024/an\u0303o.txt", "The only copy.")
    project.put("photos/run.sh", "#!/bin/sh\n").chmod(0o750)
    (project.folder / "photos/latest").symlink_to("2024")
    (project.folder / "photos/empty").mkdir()
    await _comes_back(project, "rm -rf photos")


async def moves_and_writes_of_the_same_size_are_undone(project: Project) -> None:
    for name in ("a/one", "two", "three"):
        project.put(name, "old")
    await _comes_back(project, "mv a b && printf new >two && chmod 600 three && mkdir -p c/d && echo new >c/d/four")


async def a_change_of_case_alone_is_undone(project: Project) -> None:
    project.put("readme.txt", "plain")
    await _comes_back(project, "mv readme.txt README.txt")


async def extended_attributes_come_back(project: Project) -> None:
    disk, path = host.new_disk(), project.put("tagged.txt", "plain")
    with path.open("r+b") as file:
        disk.set_attributes(file.fileno(), ATTRIBUTE)
    if disk.attributes(str(path)) != ATTRIBUTE:
        raise Unavailable("no_attributes", "This disk keeps no extended attributes.")
    await _undo(project, await project.succeed("rm tagged.txt"))
    require(disk.attributes(str(path)) == ATTRIBUTE, disk.attributes(str(path)))


async def what_the_person_did_afterwards_stays(project: Project) -> None:
    first, second = project.put("first.txt", "old\n"), project.put("second.txt", "old\n")
    change = await project.succeed("echo agent >first.txt")
    second.write_text("person\n")
    await _undo(project, change)
    require((first.read_text(), second.read_text()) == ("old\n", "person\n"), _contents(project))
    change = await project.succeed("echo agent >first.txt")
    first.write_text("person\n")
    error = await project.refusal("file_transaction_undo", transaction_id=change["transaction_id"])
    require(isinstance(error, Conflict) and first.read_text() == "person\n", error.text)


async def a_commit_is_undone_and_the_repository_is_sound(project: Project) -> None:
    await project.begin_repository()
    project.put("notes.txt", "second\n")
    await _undo(project, await project.commit())
    await project.succeed("git fsck && git show HEAD:notes.txt && cat notes.txt", "first\nsecond\n")


CHECKS = (
    an_edit_is_undone_byte_for_byte,
    a_removed_folder_comes_back_with_its_modes_and_links,
    moves_and_writes_of_the_same_size_are_undone,
    a_change_of_case_alone_is_undone,
    extended_attributes_come_back,
    what_the_person_did_afterwards_stays,
    a_commit_is_undone_and_the_repository_is_sound,
)
