"""The secrets in a project's `.env` files are used, and never shown."""

import re

import pytest

from support.disk import put

TOKEN, PEM = "dummy-7f3a9c1e5b2d8046", "MIIBVQIBADANBgkqhkiG9w0BAQEFAASCAT8wggE7AgEAAkEA"
SECRETS = (
    TOKEN,
    "hunter",
    "pgpass",
    "old-key-1234567",
    PEM,
    "T000/B000/XXXX",
    "ZHVtbXk=",
    "Dummy1!",
    "in-json-1",
    "rootpw",
    "Tr0ub4d",
    "colon",
)
PLAIN = (
    "PORT=3000",
    "DEBUG=true",
    "TOKEN_TTL=3600",
    "AUTH_URL=https://example.com/auth",
    "app:",
    "@db/app",
    "TOKEN_ISSUER=example.com",
    "/opt/models/llama3/checkpoints/final",
)
ENV = f"""PORT=3000
DEBUG=true
TOKEN_TTL=3600
AUTH_URL=https://example.com/auth
export API_TOKEN="{TOKEN}"  # for the API
DB_PASSWORD=hunter
DATABASE_URL=postgres://app:pgpass@db/app
# API_KEY=old-key-1234567
SLACK_WEBHOOK=https://hooks.example.com/T000/B000/XXXX
TOKEN_ISSUER=example.com
MODEL_DIR=/opt/models/llama3/checkpoints/final
AZURE="AccountName=a;AccountKey=ZHVtbXk=;Suffix=b"
CONN='Server=db;User Id=sa;Password=Dummy1!;'
GOOGLE_CREDS='{{"type": "a", "private_key": "in-json-1"}}'
MYSQL_ROOT_PW=rootpw
ENCRYPTIONKEY=Tr0ub4d
SMTP_PASS: colon
SIGNING_KEY="-----BEGIN PRIVATE KEY-----
{PEM}
-----END PRIVATE KEY-----"
"""


def leaked(reply):
    return [secret for secret in SECRETS if secret in str(reply)]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (".env", ENV.encode()),
        ("api/.env.local", ENV.replace("\n", "\r\n").encode()),
        ("prod.env", ENV.encode("utf-8-sig")),
        (".env", ENV.encode("utf-16")),
    ],
)
def test_a_file_is_read_masked_and_written_back_whole(desk, name, data):
    file = put(desk.work / name, data)
    shown = desk.ok("read_file", path=name)["content"]
    assert leaked(shown) == [] and all(part in shown for part in PLAIN)
    desk.restart()
    desk.ok("write_file", path=name, content=shown)
    assert file.read_bytes() == data


def test_searches_diffs_old_versions_and_errors_show_no_value(desk):
    put(desk.work / ".env", ENV)
    done = desk.ok("write_file", path=".env", content="PORT=1\n")["transaction_id"]
    put(desk.work / "app/.env", ENV)
    for tool, arguments in (
        ("transaction_diff", {"transaction_id": done}),
        ("read_file", {"path": ".env", "before": done}),
        ("search_files", {"pattern": "."}),
        ("read_multiple_files", {"paths": ["app/.env"]}),
    ):
        desk.restart()
        reply = desk.ok(tool, **arguments)
        assert leaked(reply) == [] and "PORT=3000" in str(reply)
    assert desk.ok("search_files", pattern="dummy-7f")["matches"] == []
    desk.restart()
    assert (
        leaked(desk.refused("edit_file", path="app/.env", old_string='export API_TOKEN="dummy"', new_string="")) == []
    )


def test_an_edit_may_quote_a_mask_and_a_mask_goes_to_no_other_file(desk):
    file = put(desk.work / ".env", ENV)
    mask = re.search(r"\[secret:API_TOKEN:\w+\]", desk.ok("read_file", path=".env")["content"])[0]
    desk.ok("edit_file", path=".env", old_string=f'API_TOKEN="{mask}"', new_string=f"NEW_TOKEN={mask}")
    assert f"export NEW_TOKEN={TOKEN} " in file.read_text()
    assert desk.refused("write_file", path="notes.md", content=mask)["code"] == "masked_value"
    file.write_text("API_TOKEN=rotated-1234567890\n")
    desk.ok("read_file", path=".env")
    assert desk.refused("write_files_batch", files=[{"path": ".env", "content": mask}])["code"] == "masked_value"


@pytest.mark.needs("sandbox")
def test_a_command_gets_the_values_and_its_output_does_not_show_them(desk):
    file = put(desk.work / "deep/app/.env", ENV)
    put(desk.home / ".pip/pip.conf", "[global]\nindex-url = https://me:Dummy1!x@example.com/simple\n")
    desk.configure(shell={"enabled": True})
    command = ". deep/app/.env; echo ${#API_TOKEN} ${API_TOKEN:0:15} ${API_TOKEN:5}; echo $ENCRYPTIONKEY; "
    command += "cat ~/.pip/pip.conf deep/app/.env; cp deep/app/.env x"
    shown = desk.ok("run_command", command=command)["stdout"]
    assert (
        shown.startswith(f"{len(TOKEN)} [secret] [secret]\n") and leaked([shown, desk.ok("read_file", path="x")]) == []
    )
    assert desk.refused("run_command", command="cat > deep/app/.env", stdin=shown)["code"] == "masked_value"
    assert file.read_text() == ENV


def test_an_example_file_is_shown_as_it_is(desk):
    put(desk.work / ".env.example", "API_TOKEN=your-token-here-123\n")
    assert desk.ok("read_file", path=".env.example")["content"] == "API_TOKEN=your-token-here-123\n"
