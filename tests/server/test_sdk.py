import subprocess
import sys

PROGRAM = """
import sys
from deskhand import daemon
daemon.main(["--load"])
print(sorted({"mcp.client", "mcp.server.mcpserver"} & set(sys.modules)))
from mcp import Client
from mcp.server import MCPServer
from pydantic import BaseModel
print(Client.__name__, MCPServer.__name__, BaseModel.model_config)
"""


def test_the_daemon_leaves_out_the_sdks_client_until_it_is_asked_for():
    printed = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["[]", "Client MCPServer {}"]
