import pytest

from deskhand.base.errors import Invalid
from deskhand.base.settings_file import BrokenSettings, SettingsFile, parse
from deskhand.base.state import State
from support.disk import put


def file_with(home, content, **environment):
    put(home / ".deskhand/settings.toml", content)
    return SettingsFile(State(), environment)


def test_with_no_file_everything_is_closed(home):
    settings = SettingsFile(State(), {}).current()
    assert (settings.profile, settings.workspaces, settings.shell.enabled) == ("standard", [], False)
    assert (settings.web.allow, settings.web.allow_private, settings.allow_no_auth) == ([], [], False)


def test_a_file_saved_on_windows_reads_as_a_clean_one(home):
    assert file_with(home, b'\xef\xbb\xbfprofile = "trusted"\r\n').current().profile == "trusted"


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('profil = "trusted"', "Did you mean profile?"),
        ('[shell]\nprofile = "trusted"', "above the first [section]"),
        ('profile = "root"', "profile: Input should be"),
        ("[jobs]\nlimit = 0", "jobs.limit must be at least 1, not 0."),
        ("[undo]\nkeep_days = 1.5", "undo.keep_days takes a whole number, not 1.5."),
        ('workspaces = ["relative"]', "not a full path"),
        ('[web]\nallow = ["https://example.com/"]', "leave out the scheme"),
        ("profile = trusted", "line 1"),
        ('profile = "trusted"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named_and_closes_things(home, content, named):
    file = file_with(home, content)
    with pytest.raises(BrokenSettings) as raised:
        file.current()
    assert named in raised.value.message
    assert file.or_defaults().profile == "standard"


def test_the_environment_overrides_the_file_and_deskhands_names_come_first(home):
    variables = {"MCP_ALLOW_SHELL": "true", "HTTP_ALLOWLIST": "a.test, B.test", "MAC_MCP_PERMISSION_PROFILE": "trusted"}
    settings = file_with(home, "", **variables, DESKHAND_PROFILE="read_only").current()
    assert (settings.shell.enabled, settings.web.allow, settings.profile) == (True, ["a.test", "b.test"], "read_only")


def test_a_change_keeps_comments_and_a_bad_one_keeps_the_file(home):
    file = file_with(home, "# mine\n[shell]\nenabled = false # for now\n")
    file.set("shell.enabled", "true")
    file.add("hidden", "*.pem")
    text = file.path.read_text()
    assert "# mine" in text and "enabled = true # for now" in text and file.current().hidden == ["*.pem"]
    with pytest.raises(Invalid):
        file.set("port", 70_000)
    assert file.path.read_text() == text and file.path.stat().st_mode & 0o777 == 0o600


def test_a_list_keeps_the_comments_inside_it(home):
    file = file_with(home, 'hidden = [\n  "*.pem", # the server keys\n  "old",\n]\n')
    file.add("hidden", ".env")
    file.remove("hidden", "old")
    assert "# the server keys" in file.path.read_text() and file.current().hidden == ["*.pem", ".env"]


def test_a_typed_list_is_not_split_inside_a_globs_braces():
    assert parse("hidden", "**/*.{pem,key}, .env") == ["**/*.{pem,key}", ".env"]


@pytest.mark.parametrize(("content", "key"), [("web = true", "web.allow"), ('hidden = "one"', "hidden")])
def test_a_value_of_the_wrong_shape_is_named_and_left_alone(home, content, key):
    file = file_with(home, content)
    with pytest.raises(Invalid, match="must be a"):
        file.add(key, "entry")
    assert file.path.read_text() == content


def test_a_value_is_printed_whatever_the_locale(installed):
    installed.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "café" in installed.configure(hidden=["café"]).run("config", "get", "hidden")


@pytest.mark.parametrize(
    ("variables", "key", "value"),
    [
        ({"MAC_MCP_JOB_STREAM_MAX_BYTES": "4096"}, "jobs.stream_bytes", 4096),
        ({"MAC_MCP_JOB_RETENTION_DAYS": "2"}, "jobs.keep_days", 2),
        ({"MAC_MCP_JOB_RETENTION_COUNT": "3"}, "jobs.keep_count", 3),
        ({"MAC_MCP_JOB_RETENTION_BYTES": "5000"}, "jobs.keep_bytes", 5000),
        ({"MAC_MCP_AGENT_GLOBAL_ACTIVE_LIMIT": "2"}, "agents.limit", 2),
        ({"MAC_MCP_AGENT_PROVIDER_LIMIT": "3"}, "agents.provider_limit", 3),
        ({"MAC_MCP_AGENT_ADMISSION_TTL_S": "90"}, "agents.lease_seconds", 90),
        ({"MAC_MCP_AGENT_ADMISSION_QUEUE_LIMIT": "9"}, "agents.queue_limit", 9),
        ({"MAC_MCP_AGENT_WORKTREE_RETENTION_DAYS": "0"}, "agents.keep_days", 0),
        (
            {"MAC_MCP_AGENT_PROVIDER_LIMIT_OPENCODE": "1", "MAC_MCP_AGENT_PROVIDER_LIMIT_CODEX": " 2"},
            "agents.provider_limits",
            ["codex=2", "opencode=1"],
        ),
        ({"MAC_MCP_FILE_JOURNAL_RETENTION_DAYS": "3"}, "undo.keep_days", 3),
        ({"MAC_MCP_FILE_JOURNAL_TTL_S": "86401"}, "undo.keep_days", 2),
        ({"MAC_MCP_FILE_JOURNAL_MAX_BYTES": str(2**31)}, "undo.keep_mb", 2048),
        ({"MAC_MCP_FILE_JOURNAL_MAX_SNAPSHOT_BYTES": "1000"}, "undo.change_mb", 1),
        ({"MAC_MCP_FILE_JOURNAL_MAX_BYTES": "1", "DESKHAND_UNDO__KEEP_MB": "7"}, "undo.keep_mb", 7),
        ({"CLOUDFLARE_TUNNEL_TOKEN_FILE": "/keys/tunnel"}, "public.cloudflare_token_file", "/keys/tunnel"),
    ],
)
def test_an_environment_written_for_mac_mcp_sets_the_limits(home, variables, key, value):
    assert SettingsFile(State(home), variables).current().value(key) == value


def test_a_journal_variable_that_is_no_number_is_named(home):
    with pytest.raises(BrokenSettings, match="MAC_MCP_FILE_JOURNAL_MAX_BYTES"):
        SettingsFile(State(home), {"MAC_MCP_FILE_JOURNAL_MAX_BYTES": "1G"}).current()
