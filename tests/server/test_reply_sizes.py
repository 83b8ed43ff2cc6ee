"""What each client's model gets to see of a reply. The stand-ins follow VS Code's and Grok's own source."""

import json

import pytest

from support.disk import put

VS_CODE, GROK = "Visual Studio Code", "grok-shell-deskhand"
TEXT = "".join(f'{number}\t"ünï" \\ 東京 😀 {"long " * 3000 * (number == 700)}\n' for number in range(1500))


def in_vs_code(result):
    """Over 8,192 characters it goes to a file, and the model gets only the path."""
    text = result["content"][0]["text"]
    if "structuredContent" in result:
        text = json.dumps(result["structuredContent"], separators=(",", ":"), ensure_ascii=False)
    return text if len(text.encode("utf-16-le")) // 2 <= 8192 else "It is in a file."


def in_grok(result):
    return result["content"][0]["text"].encode()[:20_000].decode(errors="ignore")


class Model:
    def __init__(self, pipe, view=in_vs_code):
        self.pipe, self._view = pipe, view

    def sees(self, tool, /, **arguments):
        return self._view(self.pipe.begin(tool, **arguments).result(60))

    def call(self, tool, /, **arguments):
        return json.loads(self.sees(tool, **arguments))

    def read(self, path):
        text, at = "", {}
        while True:
            page = self.call("read_file", path=path, **at)
            text += page["content"]
            if "next_offset" not in page:
                return text
            at = {"offset": page["next_offset"], "byte_offset": page.get("next_byte_offset", 0)}

    def listed(self, tool, field, **arguments):
        items, cursor = [], None
        while True:
            page = self.call("tool_invoke", tool_name=tool, arguments=arguments | {"cursor": cursor})["result"]
            items += page[field]
            if not (cursor := page["page"].get("next_cursor")):
                return items

    def whole(self, cut):
        text, offset = "", 0
        while offset is not None:
            asked = {"reply_id": cut["reply_id"], "offset": offset}
            page = self.call("tool_invoke", tool_name="tool_reply", arguments=asked)["result"]
            text, offset = text + page["text"], page.get("next_offset")
        return json.loads(text)


@pytest.fixture(autouse=True)
def big_file(served):
    put(served.work / "big.txt", TEXT)
    served.configure(fit_replies=True)


@pytest.mark.parametrize(
    ("name", "view"), [(VS_CODE, in_vs_code), (f"{VS_CODE} - Insiders", in_vs_code), (GROK, in_grok)]
)
def test_a_client_that_names_itself_sees_the_whole_of_a_file(served, name, view):
    assert Model(served.agent(name=name), view).read("big.txt") == TEXT


def test_the_token_of_an_entry_is_enough(served):
    assert Model(served.agent(DESKHAND_TOKEN=served.run("token", "new", "vscode").strip())).read("big.txt") == TEXT


def test_other_clients_and_the_setting_keep_the_full_size(served):
    assert len(served.agent(name="cursor-vscode").ok("read_file", path="big.txt")["content"]) > 10_000
    assert (
        len(served.configure(fit_replies=False).agent(name=VS_CODE).ok("read_file", path="big.txt")["content"]) > 10_000
    )


def test_lists_page_whole(served):
    names = [f"many/{number:03} {'名' * 40}.txt" for number in range(120)]
    for name in names:
        put(served.work / name, "a needle " + "x" * 150)
    model = Model(served.agent(name=VS_CODE))
    assert [one["path"] for one in model.listed("list_directory", "entries", path="many")] == names
    assert [one["path"] for one in model.listed("search_files", "matches", path="many", pattern="needle")] == names


def test_a_jobs_output_pages_whole(served):
    model = Model(served.configure(profile="trusted", shell={"enabled": True}).agent(name=VS_CODE))
    job, text, offset = model.call("run_command", command="cat big.txt")["job_id"], "", 0
    while len(text) < len(TEXT):
        page = model.call("get_job_output", job_id=job, since_offset=offset)
        text, offset = text + page["stdout"], page["next_offset"]
    assert text == TEXT


def test_a_notice_of_an_undo_takes_nothing_from_a_page(served):
    model = Model(served.agent(name=VS_CODE))
    files = [{"path": f"{number} {'long name ' * 12}", "content": "a"} for number in range(20)]
    written = model.call("write_files_batch", files=files)
    served.run("undo", written["transaction_id"])
    assert model.read("big.txt") == TEXT


def test_what_has_no_pages_is_cut_and_kept_for_its_session_alone(served):
    put(served.work / "lines.txt", lines := "".join(f"line {number}\n" for number in range(1000)))
    model = Model(served.agent(name=VS_CODE))
    change = model.call("write_file", path="lines.txt", content="")["transaction_id"]
    cut = model.call("transaction_diff", transaction_id=change)
    assert cut["truncated"] and "tool_reply" in cut["note"]
    assert "".join(f"-{line}\n" for line in lines.splitlines()) in model.whole(cut)["files"][0]["patch"]
    assert served.agent().refused("tool_reply", reply_id=cut["reply_id"])["code"] == "reply_not_found"


def test_a_step_of_a_plan_works_on_a_full_reply(served):
    put(served.work / "source.txt", text := "a line\n" * 2000)
    read = {"id": "read", "tool": "read_file", "arguments": {"path": "source.txt"}}
    write = {
        "id": "write",
        "tool": "write_file",
        "arguments": {"path": "copy.txt", "content": {"$ref": "read.content"}},
    }
    assert Model(served.agent(name=VS_CODE)).call("computer_plan", steps=[read, write])["ok"]
    assert (served.work / "copy.txt").read_text() == text


def test_an_error_fits_too(served):
    said = Model(served.agent(name=VS_CODE)).sees("x" * 30_000)
    assert "error_contract=" in said


def test_the_persons_messages_arrive_whole(served):
    model = Model(served.agent(name=VS_CODE, DESKHAND_LABEL="steered"))
    model.call("list_directory")
    session = next(one for one in served.json("sessions") if one["label"] == "steered")["session_id"]
    for text in (messages := [letter * 4000 for letter in "aбc"]):
        served.run("steer", session, text)
    assert [text in model.sees("list_directory") for text in messages] == [True] * 3


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_small_fields_come_first(served, wrapped):
    tool, arguments = "read_file", {"path": "big.txt"}
    if wrapped:
        tool, arguments = "tool_invoke", {"tool_name": tool, "arguments": arguments}
    assert "next_offset" in served.agent().begin(tool, **arguments).result(60)["content"][0]["text"][:300]


@pytest.mark.parametrize(("name", "copies"), [("codex-mcp-client", 1), ("openai-mcp", 1), ("claude-code", 2)])
def test_a_client_that_would_show_both_copies_gets_one(served, name, copies):
    put(served.work / "short.txt", "Leave on Friday")
    result = served.agent(name=name).begin("read_file", path="short.txt").result(60)
    assert json.dumps(result).count("Leave on Friday") == copies
