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
