"""A home folder as one release left it, with what that release read from it. Run as a module, this makes one."""

import asyncio
import contextlib
import fcntl
import json
import os
import re
import shutil
import sqlite3
import tarfile
import time
import tomllib
from pathlib import Path

from deskhand import __version__, daemon
from deskhand.base.settings import Profile
from deskhand.packs.gateway.records import Private, Records, Server
from deskhand.server.mcp.relays import Relays
from deskhand.server.mcp.server import McpServer
from deskhand.server.oauth.authority import Authority
from support import agents, messenger
from support.desk import Desk
from support.disk import put
from support.messenger.max_account import AccountWorld
from support.schedules import Person

RELEASED = Path(__file__).parents[1] / "released"
# The journal knows files by their whole paths, so the folder is always opened in the same place.
HOME = Path("/var/tmp").resolve() / "deskhand-released"
FILES = {"notes.md": "Leave on Friday.\n", "tree/a.txt": "a\n", "paper.md": "# Paper\n\nOne two three.\n"}
SETTINGS = {"profile": "trusted", "shell": {"enabled": True}, "memory": {"model": ""}, "hidden": ["**/.env"]}
SETTINGS |= {"public": {"mode": "custom", "url": "https://desk.test/mcp"}, "messenger": {"allow": ["send"]}}
KEYED = {"path": "tree/new.txt", "content": "new", "idempotency_key": "the-same-key"}
LOCAL_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:")


@contextlib.contextmanager
def the_place():
    with contextlib.suppress(FileExistsError):  # It may be another user's, which can be opened only to read.
        HOME.with_suffix(".lock").open("x").close()
    with open(HOME.with_suffix(".lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.mkdir()
        try:
            yield HOME
        finally:
            shutil.rmtree(HOME)


def rows(home):
    with contextlib.closing(sqlite3.connect(home / ".deskhand/deskhand.db")) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: db.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for (name,) in tables}


def read(desk, what, arguments):
    return desk.control("GET", what[1:]) if what.startswith("/") else desk.ok(what, **arguments)


def unpack(archive, home):
    """Gives what its release read from it."""
    with tarfile.open(archive) as packed:
        packed.extraction_filter = lambda member, _: member  # Python 3.11.2 does not take it as an argument.
        packed.extractall(home)
    return json.loads((home / "expected.json").read_text())


def opened(home):
    return Desk(home, settings=tomllib.loads((home / ".deskhand/settings.toml").read_text()))


def _as_much_as(old, now):
    """What is read now, cut down to the fields that were read then. A later version may give more."""
    if isinstance(old, dict) and isinstance(now, dict):
        return {key: _as_much_as(old[key], now[key]) for key in old if key in now}
    if isinstance(old, list) and isinstance(now, list) and len(old) == len(now):
        return list(map(_as_much_as, old, now))
    return now


def check_whole(desk, expected):
    now = desk.services.settings.current().model_dump(mode="json")
    assert _as_much_as(expected["settings"], now) == expected["settings"]
    counts, counted = rows(desk.home), dict(expected["rows"])
    assert counts.pop("versions") >= counted.pop("versions")  # A later version may have more owners of tables.
    assert _as_much_as(counted, counts) == counted
    for what, arguments, then in expected["reads"]:
        assert _as_much_as(then, read(desk, what, arguments)) == then, what
    for token in expected["tokens"]:
        headers = {"Authorization": f"Bearer {token[::-1]}"}
        assert desk.http("POST", "https://desk.test/api/v2/tasks_list", headers=headers).status_code == 200
    assert desk.ok("write_file", **KEYED)["idempotent_replay"]
    desk.ok("file_transaction_undo", since="1d")
    assert {name: (desk.work / name).read_text() for name in FILES} == FILES


def _fill_files(desk):
    desk.ok("write_file", **KEYED)
    edit = desk.ok("edit_file", path="notes.md", old_string="Friday", new_string="Monday")
    desk.ok("run_command", command="rm -r tree")
    job = desk.ok("start_background_job", command="echo from a job")["job_id"]
    desk.ok("wait_jobs", job_ids=[job])
    desk.ok("document", action="write", filePath="paper.md", content="# Paper\n\nOne two four.\n")
    paper = desk.control("POST", "documents/open", path="paper.md")["id"]
    revision = desk.control("POST", f"documents/{paper}/merge")["revision"]
    desk.control("POST", f"documents/{paper}/comments", revision=revision, span=[9, 12], body="Why?")
    paths = ("/history", f"/history/{edit['transaction_id']}/diff", f"/documents/{paper}/history")
    return [*((path, {}) for path in (*paths, f"/documents/{paper}/comments")), ("get_job_output", {"job_id": job})]


def _fill_own_data(desk):
    desk.ok("memory_add", content="The kettle is blue", tags=["home"], importance="high")
    desk.ok("tasks_add", title="Buy milk")
    steps = [{"id": "look", "tool": "list_directory", "arguments": {}}]
    recipe = desk.ok("computer_plan", steps=steps, save_as_recipe="look")["recipe_id"]
    put(desk.home / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy up\n---\nDo it.")
    desk.ok("skill_register", path=str(desk.home / "skills/tidy"))
    desk.ok("lesson_record", role="coder", trigger_context="Tests", mistake_pattern="Sleeps", preferred_action="Events")
    return [
        *(("memory_search", {"query": "kettle"}), ("tasks_list", {}), ("skill_get", {"name": "tidy"})),
        *(("recipe", {"action": "inspect", "recipe_id": recipe}), ("/lessons", {})),
    ]


def _fill_messenger(desk):
    with contextlib.closing(AccountWorld()) as world:
        messenger.log_in(desk, world)
        world.say(team := world.group("Team"), "We meet at noon")
        desk.ok("messenger_messages_list", chat=team)
        messenger.flagged(desk).ok("messenger_messages_send", chat=team, text="See you")
        desk.control(
            "POST", "messenger/rules", chat=team, match="words", values=["casino"], action="delete", consent="ask"
        )
    return [("messenger_messages_search", {"query": "noon"}), ("/messenger/log", {})]


def _fill_unattended(desk):
    (person := Person(desk)).run(command="echo by the calendar >tree.txt", timezone="UTC")
    person.ended()
    desk.control("PUT", "clients/stdio/limits", profile="read_only", packs=["files"])
    desk.services.saved_secrets.save("shop", ["shop.test"], "not-a-real-password")
    servers = Records(desk.services.database, desk.services.keys)
    tools = {"look": {"name": "look", "description": "Look.", "inputSchema": {"type": "object"}}}
    servers.save(Server(name="notes", shown="https://notes.test/mcp", is_remote=True, tools=tools, allowed=["look"]))
    servers.save_private("notes", Private(url="https://notes.test/mcp"))
    return [("/schedules/job/runs", {}), ("/gateway", {}), ("secret_list", {})]


def _fill_agents(desk):
    async def listen():
        relays = Relays(desk.services, McpServer(desk.gate))
        await asyncio.start_unix_server(relays.accept, sock=daemon._relay_socket(desk.services.state))

    desk.submit(listen()).result(30)
    desk.configure(agents=agents.install_scripted_agent(desk.home))
    done = agents.Boss(desk, desk.ok).run(agents.do(agents.sh("echo work >made.txt"), agents.say("Done")))
    shutil.rmtree(desk.home / "programs")
    return [("get_agent", {"agent_id": done["agent_id"]}), (f"/agents/{done['agent_id']}/diff", {})]


def _lasting(value):
    """Without what depends on where it is read."""
    if isinstance(value, dict):
        return {key: _lasting(inner) for key, inner in value.items() if not LOCAL_TIME.match(str(inner))}
    return list(map(_lasting, value)) if isinstance(value, list) else value


def _anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.endswith((".sample", "control-token")) else member


def make(home):
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH="/usr/bin:/bin", PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring")
    put(home / ".deskhand/hash-key", "for-this-test-alone", 0o600)
    agents.repository(home / "work", FILES)
    desk = Desk(home, settings=SETTINGS)
    fills = _fill_agents, _fill_files, _fill_own_data, _fill_messenger, _fill_unattended
    reads = [each for fill in fills for each in fill(desk)]
    grant = "oauth:chat.test-1", "https://chat.test/client", "Chat", "https://desk.test/mcp", Profile.READ_ONLY
    tokens = [desk.services.tokens.issue("script"), desk.services.get(Authority).grants.create(*grant)["access_token"]]
    desk.restart()
    expected = {
        "made_at": time.time(),
        "settings": desk.services.settings.current().model_dump(mode="json"),
        # Backwards, so that no scanner takes them for secrets that matter.
        "tokens": [token[::-1] for token in tokens],
        "reads": [[*each, _lasting(read(desk, *each))] for each in (*reads, ("/grants", {}))],
    }
    desk.close()
    (home / "expected.json").write_text(json.dumps(expected | {"rows": rows(home)}, indent=1))
    with tarfile.open(RELEASED / f"home-{__version__}.tar.xz", "x:xz") as archive:
        archive.add(home, ".", filter=_anonymous)


if __name__ == "__main__":
    with the_place() as place:
        make(place)
