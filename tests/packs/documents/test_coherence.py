import subprocess
import time

import pytest

from deskhand.base.settings import Undo
from deskhand.gate.tokens import Caller
from deskhand.packs.documents import retention
from deskhand.packs.documents.service import DocumentService
from support.desk import Agent
from support.disk import put, snapshot


@pytest.fixture
def source(desk):
    source = put(desk.work / "source.md", "# Price\n\nIt is five, as of today.\n")
    put(desk.work / "summary.md")
    summarise(desk)
    return source


def summarise(desk, content="It costs 5.\n", **reading):
    desk.ok("document", action="read", filePath="source.md", **reading)
    desk.ok("document", action="write", filePath="summary.md", content=content)


def edges(desk):
    return desk.ok("coherence", action="edges", workspace_root=str(desk.work))["edges"]


def states(desk):
    return [edge["state"] for edge in edges(desk)]


def test_a_summary_goes_stale_with_its_source_until_it_is_rewritten(desk, source):
    assert states(desk) == [] and set(snapshot(desk.work)) == {"source.md", "summary.md"}
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert states(desk) == []
    source.write_text("Six.\n")
    desk.restart()
    assert states(desk) == ["version-stale"]
    assert desk.ok("coherence", action="status")["open_items"] == 1
    summarise(desk, "It costs 6.\n")
    assert states(desk) == []


def test_a_source_that_changes_and_changes_back_is_still_newer(desk, source):
    original = source.read_text()
    for text in ("Six.\n", original):
        source.write_text(text)
        assert states(desk) == ["version-stale"]


def test_only_this_sessions_whole_reads_since_its_last_write_are_sources(desk, source):
    desk.agent(conversation="other").ok("document", action="read", filePath="source.md")
    summarise(desk, "From a part.\n", heading="Price")
    source.write_text("Six.\n")
    assert states(desk) == []


def test_a_transform_or_an_idle_write_keeps_the_edges_and_the_persons_rewrite_retires_them(desk, source):
    summarise(desk, "五元5\n")
    source.write_text("Six.\n")
    desk.ok("document", action="transform", kind="cjk-spacing", filePath="summary.md")
    desk.ok("document", action="write", filePath="summary.md", content="五元 5\n")
    assert states(desk) == ["version-stale"]
    (desk.work / "summary.md").write_text("Mine.\n")
    assert states(desk) == []


@pytest.mark.parametrize("place", [{}, {"heading": "Cost"}])
def test_taking_a_rewrite_back_makes_the_document_stale_again(desk, paper, source, place):
    doc = paper("", "cost.md")
    desk.ok("document", action="read", filePath="source.md")
    doc.write("# Cost\n\nFive.\n")
    (desk.work / "summary.md").unlink()
    source.write_text("Six.\n")

    def rewrite():
        desk.ok("document", action="read", filePath="source.md")
        done = doc.call("write", content="# Cost\n\nSix.\n", **place)
        assert states(desk) == []
        return done

    desk.undo(rewrite())
    assert states(desk) == ["version-stale"]
    doc.call("read")
    rewrite()
    doc.judge(version := doc.history()["versions"][0]["id"], "revert")
    assert states(desk) == ["version-stale"]
    doc.judge(version, "undo")
    assert states(desk) == []


def test_a_typo_that_the_person_fixes_leaves_a_summary_stale(desk, paper, source):
    source.write_text("Six.\n")
    doc = paper("It costs 5!\n", "summary.md")
    assert states(desk) == ["version-stale"]
    doc.type(0, 2, "This")
    assert states(desk) == ["version-stale"]


def test_what_changed_in_a_source_is_shown_after_its_versions_are_forgotten(desk, source):
    def changes():
        [edge] = edges(desk)
        found = desk.control("GET", f"coherence/difference?txf={edge['txf']}&input={edge['input']}")
        return [text for hunk in found["hunks"] for kind, text in hunk["pieces"] if kind != "same"]

    original = source.read_text()
    source.write_text(original.replace("five", "six"))
    [edge] = edges(desk)
    for table in ("transactions", "document_versions"):
        desk.services.database.run(f"UPDATE {table} SET at = 0")
    retention.enforce(desk.services.get(DocumentService).document_store, Undo(), time.time())
    desk.services.tidy()
    desk.restart()
    assert changes() == ["five", "six"]
    accepted = {name: edge[name] for name in ("txf", "input", "upstream_rev")}
    desk.control("POST", "coherence/resolve", **accepted, resolution="accept-newer")
    source.write_text(original.replace("five", "ten"))
    assert changes() == ["six", "ten"]
    desk.control("DELETE", f"documents/{edge['upstream']}/history")
    assert changes() == []


def test_an_agents_small_edit_keeps_the_edges(desk, source):
    source.write_text("Six.\n")
    [edge] = edges(desk)
    desk.ok("edit_file", path="summary.md", old_string="It", new_string="This")
    assert [(one["txf"], one["state"]) for one in edges(desk)] == [(edge["txf"], "version-stale")]


def test_renames_are_followed_and_what_is_deleted_or_hidden_is_left_out(desk, source):
    moved = source.rename(desk.work / "moved.md")
    (desk.work / "summary.md").rename(desk.work / "short.md")
    moved.write_text(moved.read_text().replace("five", "six"))
    [edge] = edges(desk)
    assert (edge["upstream_path"], edge["downstream_path"]) == (str(moved), str(desk.work / "short.md"))
    assert edges(desk.configure(hidden=["moved.md"])) == []
    moved.unlink()
    assert edges(desk.configure(hidden=[])) == []


@pytest.mark.needs("git")
def test_a_checkout_moves_between_known_revisions(desk, source):
    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *words], cwd=desk.work, check=True, capture_output=True)

    git("init", "-b", "main")
    git("add", "source.md")
    git("commit", "-m", "five")
    git("checkout", "-b", "six")
    source.write_text("Six.\n")
    git("commit", "-am", "six")
    assert states(desk) == ["version-stale"]
    git("checkout", "main")
    assert states(desk) == []
    git("checkout", "six")
    summarise(desk, "It costs 6.\n")
    git("checkout", "main")
    assert states(desk) == ["diverged"]


def test_the_persons_answer_holds_for_one_revision_of_the_source(desk, source):
    def answer(resolution, **more):
        edge = {name: edges(desk)[0][name] for name in ("txf", "input", "upstream_rev")}
        desk.control("POST", "coherence/resolve", **edge, resolution=resolution, **more)

    source.write_text("Six.\n")
    answer("waive", expect=400)
    answer("waive", reason="It is history", days=1)
    assert states(desk) == ["waived"]
    desk.services.database.run("UPDATE coherence_edges SET resolved_until = 1")
    assert states(desk) == ["version-stale"]
    answer("accept-newer")
    assert states(desk) == []
    source.write_text("Seven.\n")
    assert states(desk) == ["version-stale"]


def test_an_agent_resolves_only_under_a_standing_grant_to_its_own_token(desk, source):
    def connect(name):
        return Agent(desk, Caller(desk.services.tokens.identify(desk.services.tokens.issue(name, replace=True))))

    def grant(root=""):
        return desk.control("POST", "coherence/grants", client="claude", root=str(desk.work / root))

    def is_refused(agent):
        return agent.refused("coherence_resolve", **resolving)["code"] == "NOT_GRANTED"

    source.write_text("Six.\n")
    (desk.work / "elsewhere").mkdir()
    resolving = {name: edges(desk)[0][name] for name in ("txf", "input")} | {"resolution": "accept-newer"}
    claude = connect("claude")
    desk.control("POST", "coherence/grants", client="stdio", root=str(desk.work), expect=400)
    grant("elsewhere")
    assert is_refused(claude)
    desk.control("DELETE", f"coherence/grants/{grant()['id']}")
    assert is_refused(claude)
    grant()
    desk.services.database.run("UPDATE coherence_grants SET until = 1")
    assert is_refused(claude)
    grant()
    assert is_refused(connect("codex")) and is_refused(claude := connect("claude"))
    assert grant()["id"] == claude.ok("coherence_resolve", **resolving)["grant_id"] and states(desk) == []


def test_a_section_keeps_the_documents_other_sources_until_they_are_read_again(desk, source):
    summarise(desk, "# One\n\nFive.\n\n# Two\n")
    source.write_text("Six.\n")
    desk.ok("document", action="write", filePath="summary.md", heading="Two", content="More.")
    assert states(desk) == ["version-stale"]
    desk.ok("document", action="read", filePath="source.md")
    desk.ok("document", action="write", filePath="summary.md", heading="One", content="Six.")
    assert states(desk) == []
