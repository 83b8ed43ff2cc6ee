"""`deskhand demo`: a real MCP client and a real daemon, in a scratch home that is thrown away."""

import asyncio
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deskhand.base.errors import ToolError
from deskhand.terminal import say

if TYPE_CHECKING:
    from mcp import Client

FILES = (
    ("notes.md", "# Trip\nLeave on Friday.\n"),
    ("budget.csv", "item,cost\ntrain,84\nhotel,310\n"),
    ("packing.md", "Passport\n"),
    ("photos/beach.txt", "The only copy.\n"),
    ("photos/harbour.txt", "Also the only copy.\n"),
)
WIPE = "rm -rf * ../budget.csv; sleep 1"
OWN_FILE, OWN_TEXT = "packing.md", "Passport, tickets, sunscreen\n"


def demo() -> int:
    """Watch an agent make a mess and have it taken back. It needs no account and touches none of your files."""
    with tempfile.TemporaryDirectory(prefix="deskhand-demo-") as scratch:
        stage = Stage(Path(scratch).resolve())
        try:
            stage.command("start", "--workspace", str(stage.work), "--port", "0", quiet=True)
            stage.command("config", "set", "shell.enabled", "true", quiet=True)
            stage.command("config", "set", "dialogs", "false", quiet=True)  # A Mac would put a real question on screen.
            return asyncio.run(stage.play())
        finally:
            stage.command("stop", quiet=True)


class Stage:
    def __init__(self, home: Path) -> None:
        from deskhand.ops.clients import command

        self.work, self._program, self._step = home / "trip", command()[:-1], 0
        self._environment = {
            "HOME": str(home),
            "DESKHAND_HOME": str(home / ".deskhand"),
            "PATH": os.environ.get("PATH", ""),
        }
        for name, text in FILES:
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            (self.work / name).write_text(text)

    async def play(self) -> int:
        from mcp import Client, StdioServerParameters

        before = self._contents()
        self._title("A folder, and an agent connected to it over MCP")
        self._show_folder()
        server = StdioServerParameters(
            command=self._program[0], args=[*self._program[1:], "mcp"], env=self._environment
        )
        async with Client(server) as agent:
            self._title("It edits a file, and you see exactly what changed")
            edit = await self._call(agent, "edit_file", path="notes.md", old_string="Friday", new_string="Monday")
            self.command("diff", edit["transaction_id"])

            self._title("It reaches outside the folder, and is refused")
            await self._call(agent, "read_file", path="~/.ssh/id_ed25519")

            self._title("It wipes a folder with a shell command, while you work on another file")
            if (await self._call(agent, "run_command", command="true", quiet=True)).get(
                "code"
            ) == "sandbox_unavailable":
                say("  With no sandbox here, the demo's scratch home goes on under the trusted profile.")
                self.command("config", "set", "profile", "trusted")
            await asyncio.gather(self._call(agent, "run_command", command=WIPE, cwd="photos"), self._write_meanwhile())
            self._show_folder()

            self._title("It asks to leave the sandbox, and you say no")
            self.command("config", "set", "approvals", "critical", quiet=True)
            asked = await self._call(agent, "run_command", command="git push --force", unconfined=True)
            self.command("deny", asked["approval_id"])

        self._title("You take it all back")
        self.command("history")
        self.command("undo", "--since", "10m")
        self._show_folder()
        say((f"  {OWN_FILE} ", "bold"), (self.work / OWN_FILE).read_text().strip())
        if self._contents() != before | {OWN_FILE: OWN_TEXT.encode()}:
            raise ToolError("demo_failed", "The folder is not as it should be.")
        say(("\nEvery byte is back, and your edit is still there.", "bold green"))
        say("To use your own folders, run `deskhand start`.")
        return 0

    async def _write_meanwhile(self) -> None:
        async with asyncio.timeout(30):
            while (self.work / "photos/beach.txt").exists():
                await asyncio.sleep(0.02)
        (self.work / OWN_FILE).write_text(OWN_TEXT)
        say(("  you    ", "bold cyan"), f"save {OWN_FILE} in your editor")

    def command(self, *words: str, quiet: bool = False) -> None:
        done = subprocess.run(
            [*self._program, *words],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise ToolError("demo_failed", f"`deskhand {shlex.join(words)}` failed: {done.stdout}{done.stderr}")
        if not quiet:
            say(("  you    ", "bold cyan"), f"$ deskhand {shlex.join(words)}")
            for line in done.stdout.replace(self._environment["HOME"], "~").splitlines():
                say((f"         {line.rstrip()}", {"+": "green", "-": "red"}.get(line[:1], "dim")))

    async def _call(self, agent: "Client", tool: str, *, quiet: bool = False, **arguments: Any) -> dict[str, Any]:
        if not quiet:
            say(("  agent  ", "bold magenta"), f"{tool} {json.dumps(arguments)}")
        result = await agent.call_tool(tool, arguments)
        text = "".join(getattr(block, "text", "") for block in result.content).replace(self._environment["HOME"], "~")
        sentence, _, contract = text.rpartition("\nerror_contract=")
        if not quiet:
            say((f"         {sentence or text}", "yellow" if result.is_error else "dim"))
        return dict(json.loads(contract))

    def _title(self, text: str) -> None:
        self._step += 1
        say((f"\n{self._step}. {text}", "bold"))

    def _contents(self) -> dict[str, bytes]:
        return {
            str(path.relative_to(self.work)): path.read_bytes()
            for path in sorted(self.work.rglob("*"))
            if path.is_file()
        }

    def _show_folder(self) -> None:
        say(("  ~/trip ", "bold"), "  ".join(self._contents()))
