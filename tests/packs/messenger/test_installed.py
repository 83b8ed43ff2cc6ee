"""The messenger through the real command: logging in, the relay's flags, forms, prompts and resources."""

import asyncio
import contextlib
import json
import os
import select
import subprocess

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from support.installed import Installed, Pipe, http
from support.messenger import EVERYTHING, picture
from support.messenger.max_account import CODE, PHONE, AccountWorld
from support.messenger.synapse import PASSWORD

SEND = "messenger_messages_send"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon for the module, logged in to a MAX account that has a password."""
    with (
        contextlib.closing(AccountWorld()) as world,
        contextlib.closing(Installed(tmp_path_factory.mktemp("home"))) as desk,
    ):
        world.password = "second factor"
        login = ("messenger", "login", "max", "--server", world.address, "--phone", f" {PHONE[:2]} {PHONE[2:]}")
        assert "verify.wrong" in desk.run(*login, stdin="000000\n", expect=1)
        assert "may ban" in desk.run(*login, stdin=f"{CODE}\r\nwrong\n{world.password}\n")
        desk.world = world
        yield desk


@pytest.fixture
def served(shared):
    return shared.configure(profile="trusted", tools="full", messenger={"allow": EVERYTHING})


@contextlib.contextmanager
def relay(served, *flags):
    with contextlib.closing(Pipe([served.command, "mcp", *flags], served.environment)) as pipe:
        yield pipe


def listed(pipe):
    return {tool["name"] for tool in pipe.ask("tools/list").result(60)["tools"]}


def test_flags_belong_to_one_relay_and_http_has_none(served):
    message = {"chat": (team := served.world.group("Flags")), "text": "hello"}
    with (
        relay(served, "--allow-send") as sender,
        relay(served) as reader,
        relay(served, "--messenger-profile=none") as other,
    ):
        assert SEND in listed(sender) - listed(reader) and "messenger_inbox" in listed(reader) - listed(other)
        assert reader.refused(SEND, **message)["code"] == "messenger_read_only"
        sender.ok(SEND, **message)
    port, token = served.json("status")["server"]["port"], served.run("token", "new", "web").strip()
    answer = http(
        "POST", f"http://127.0.0.1:{port}/api/v2/{SEND}", json=message, headers={"Authorization": f"Bearer {token}"}
    )
    assert (answer.status_code, answer.json()["error"]["code"]) == (403, "messenger_read_only")
    assert served.world.heard(team) == ["hello"]


def test_confirming_nothing_and_a_bad_profile_stop_the_relay(served):
    served.configure(messenger={"allow": ["send"]})
    assert "nothing to confirm" in served.run("mcp", "--confirm-send", expect=2)
    assert "Name a profile" in served.run("mcp", "--messenger-profile", "../x", expect=2)
    served.configure(messenger={"allow": ["contacts"], "account_tools": ["contacts"]}).run("mcp", "--confirm-send")


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
def test_the_clients_form_confirms_a_message_and_nothing_else(served, era):
    team, shown = served.world.group(f"Form {era}"), []
    served.configure(approvals="critical", shell={"enabled": True})
    answers = [("accept", {"answer": True}), ("decline", None), ("cancel", None), ("accept", {})]

    async def form(_, params):
        shown.append(params.message)
        action, content = answers[len(shown) - 1]
        return types.ElicitResult(action=action, content=content)

    async def calls():
        flags = ["mcp", "--allow-send", "--confirm-send"]
        server = StdioServerParameters(command=served.command, args=flags, env=served.environment)
        async with Client(server, mode=era, elicitation_callback=form) as client:
            sends = [await client.call_tool(SEND, {"chat": era, "text": f"try\n{n}"}) for n in range(len(answers))]
            return [
                result.content[0].text
                for result in (*sends, await client.call_tool("run_command", {"command": "true"}))
            ]

    sent, *unsent, command = asyncio.run(calls())
    assert "confirmed" in sent and all('"confirmation_required"' in text for text in unsent)
    assert '"approval_required"' in command and len(shown) == len(answers)
    assert shown[0].endswith(f"Send to Form {era} ({team}):\n\ntry\n0") and served.world.heard(team) == ["try\n0"]


def test_prompts_chats_and_the_skill_are_served(served):
    served.world.say(team := served.world.group("Resources"), "recent words")
    with relay(served) as pipe:

        def ask(method, **params):
            return pipe.ask(method, **params).result(60)

        assert [prompt["name"] for prompt in ask("prompts/list")["prompts"]] == ["catch-up", "reply", "review", "find"]
        for name, arguments in (
            ("catch-up", {}),
            ("reply", {"chat": "a"}),
            ("review", {"since": "2d"}),
            ("find", {"text": 'a "b"'}),
        ):
            text = ask("prompts/get", name=name, arguments=arguments)["messages"][0]["content"]["text"]
            assert all(json.dumps(value) in text for value in arguments.values())
            assert {word.strip(".,") for word in text.split() if word.startswith("messenger_")} <= listed(pipe) | {SEND}
        assert "needs `chat`" in ask("prompts/get", name="reply")["error"]["message"]
        uri = f"messenger://chat/{team}"
        assert uri not in str(ask("resources/list"))
        for address in (uri, f"max://chat/{team}"):
            content = json.loads(ask("resources/read", uri=address)["contents"][0]["text"])
            assert (content["chat"]["title"], content["items"][0]["text"]) == ("Resources", "recent words")
        assert {each["uri"]: each["name"] for each in ask("resources/list")["resources"]}[uri] == "Resources"
        assert ask("resources/templates/list")["resourceTemplates"][0]["uriTemplate"] == "messenger://chat/{id}"
        assert ask("resources/read", uri="messenger://chat/-99999")["error"]["data"]["code"] == "chat_not_found"
        assert ask("resources/read", uri="max://skill")["contents"][0]["text"] == served.run("messenger", "skill")
        assert "the messenger" in [session.get("marked_by") for session in served.json("sessions")]
    assert not served.world.is_read(team)


def test_connect_writes_the_flags_and_keeps_them_until_told(served):
    def flags(*words):
        served.run("connect", "cursor", "--force", *words)
        return json.loads((served.home / ".cursor/mcp.json").read_text())["mcpServers"]["deskhand"]["args"][1:]

    chosen = ["--allow-send", "--confirm-send", "--messenger-profile", "work"]
    assert flags(*chosen) == flags() == chosen
    assert flags("--no-allow-send", "--allow-delete", "--messenger-profile", "default") == [
        "--allow-delete",
        "--confirm-send",
    ]
    assert '"--allow-send"' in served.run("connect-config", "--client", "cursor", "--allow-send")


def test_the_commands_go_through_the_same_guards(served):
    world = served.world
    team, _ = world.group("Team Alpha"), world.group("Team Beta")
    world.say(team, "spam \x1b[2J\nsecond line")
    photo = world.attach(team, "photo", picture())
    shown = served.run("messenger", "inbox")
    assert "Team Alpha" in shown and "  spam \\x1b[2J\n  second line\n" in shown
    assert f"{team}  Team Alpha" in served.run("messenger", "messages", "send", "Team", "hello", expect=2)
    assert served.json("messenger", "messages", "send", team, "-1 from me")["outcome"] == "confirmed"
    served.run("messenger", "messages", "download", team, photo, saved := served.work / "photo.png")
    served.run("messenger", "messages", "download", team, photo, saved, expect=1)
    assert saved.read_bytes() == picture()
    served.run("messenger", "rules", "add", team, "words", "spam", "--consent", "allow")
    assert "done" in served.run("messenger", "chats", "moderate", team)
    served.run("config", "set", "messenger.recipients", "Team Beta")
    assert "recipients" in served.run("messenger", "messages", "send", team, "hello", expect=2)
    assert "failed: recipient_not_allowed" in served.run("messenger", "log", "--limit", "1")
    assert world.remaining(team) == ["-1 from me"]


@pytest.mark.parametrize("world", ["max-bot"], indirect=True)
def test_a_bot_logs_in_to_a_named_profile(served, world):
    login = ("messenger", "login", "max-bot", "--server", world.url, "--profile", "bot")
    assert "no terminal" in served.run(*login, expect=2)
    assert "did not accept" in served.run(*login, "--token-stdin", stdin="wrong\n", expect=2)
    assert world.token not in served.run(*login, "--token-stdin", stdin=f"\ufeff{world.token} \r\n")
    served.run("config", "add", "messenger.profiles.bot.allow", "send")
    status = served.json("messenger", "status", "--profile", "bot")
    assert (status["network"], status["secretIn"], status["writeTools"]) == ("max-bot", "file", [SEND, f"{SEND}_file"])
    assert "did not revoke" in served.run("messenger", "logout", "--profile", "bot")


@pytest.mark.needs("synapse_homeserver")
@pytest.mark.parametrize("world", ["matrix"], indirect=True)
def test_matrix_from_login_to_a_sent_message(world, installed):
    team, name = world.group("Team"), world.ids["me"][1:].partition(":")[0]
    login = ("messenger", "login", "matrix", "--server", world.url + "/", "--user", name, "--password-stdin")
    assert "refused" in installed.run(*login, stdin="wrong\n", expect=1)
    installed.run(*login, stdin=PASSWORD + "\n")
    with relay(installed.configure(messenger={"allow": ["send"]}), "--allow-send") as pipe:
        listed = {tool["name"]: tool for tool in pipe.ask("tools/list").result(60)["tools"]}
        assert listed[SEND]["_meta"] == {"anthropic/requiresUserInteraction": True}
        assert {name for name in listed if name.startswith("messenger")} == {SEND, f"{SEND}_file"}
        pipe.ok("max_messages_send", chat="Team", text="hello")
        assert [each["text"] for each in pipe.ok("messenger_messages_list", chat="Team")["items"]] == ["hello"]
    assert world.heard(team) == ["hello"]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in installed.state.rglob("*") if path.is_file())


@pytest.mark.needs("synapse_homeserver")
@pytest.mark.parametrize("world", ["matrix"], indirect=True)
def test_logging_in_again_signs_out_deskhands_own_device_and_no_other(world, installed):
    login, name = ("messenger", "login", "matrix", "--server"), world.ids["me"].partition(":")[0]
    identifier = {"type": "m.id.user", "user": world.ids["me"]}
    other = world.api("me", "POST", "login", type="m.login.password", identifier=identifier, password=PASSWORD)
    installed.run(*login, world.url, "--token-stdin", stdin=other["access_token"])
    for server in (world.url.removeprefix("http://"), f"{world.url}/_matrix/client/"):
        installed.run(*login, server, "--user", name, "--password-stdin", stdin=PASSWORD)
    devices = {each["device_id"]: each["display_name"] for each in world.api("me", "GET", "devices")["devices"]}
    assert other["device_id"] in devices and list(devices.values()).count("Deskhand") == 1
    assert installed.json("messenger", "account", "show")["id"] == world.ids["me"]


@pytest.mark.parametrize(("answer", "left"), [("y", []), ("n", ["junk"])])
def test_on_a_terminal_a_command_shows_the_plan_and_asks(served, answer, left):
    served.world.say(team := served.world.group(f"Terminal {answer}"), "junk")
    served.run("messenger", "rules", "add", team, "words", "junk")
    keyboard, terminal = os.openpty()
    command = [served.command, "messenger", "chats", "moderate", team]
    with open(keyboard, "r+b", 0) as screen, open(terminal, "r+b", 0) as device:
        screen.write(f"{answer}\n".encode())
        subprocess.run(
            command, stdin=device, stdout=device, stderr=device, env=served.environment, timeout=120, check=False
        )
        shown = b""
        while b"Go ahead?" not in shown and select.select([screen], [], [], 5)[0]:
            shown += screen.read(4096)
    assert b"First Member: junk" in shown and served.world.remaining(team) == left
