import pytest

from deskhand.base.errors import ToolError
from deskhand.base.settings_file import SettingsFile
from deskhand.base.state import State
from deskhand.ops.client_files import ClientFile
from support.disk import put


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("profile = “trusted”", "curly quotes"),
        ('profile =\u00a0"trusted"', "a space"),
        ("port = 1\rpanel = true", "LF"),
    ],
)
def test_a_character_that_only_looks_right_is_named_as_the_cause(home, line, cause):
    path = put(home / ".deskhand/settings.toml", f"# Mine\r\n{line}\r\n")
    for read in (SettingsFile(State(), {}).current, lambda: ClientFile(path, "servers")):
        with pytest.raises(ToolError, match=f"line 2.*That line has .*{cause}"):
            read()


def test_one_on_another_line_is_not_blamed(home):
    with pytest.raises(ToolError, match=r"line 2 column \d+ \(char \d+\)\. Mend it"):
        ClientFile(put(home / "a.json", '{"a": "“b”",\r\n"c": }\r\n'), "servers")
