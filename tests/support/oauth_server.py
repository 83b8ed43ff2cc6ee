"""An MCP server on HTTP behind OAuth, both from the SDK. It lets everyone in, with tokens that it soon forgets."""

import secrets
import sys
import time

from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

PORT = int(sys.argv[1])
BASE = f"http://127.0.0.1:{PORT}"


class Authority:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.access["a-fixed-key-123"] = AccessToken(token="a-fixed-key-123", client_id="key", scopes=[])

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        given = params.model_dump(exclude={"state", "scopes"})
        code = AuthorizationCode(
            code=secrets.token_hex(), scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **given
        )
        self.codes[code.code] = code
        return construct_redirect_uri(str(params.redirect_uri), code=code.code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


authority, registration = Authority(), ClientRegistrationOptions(enabled=True)
settings = AuthSettings(
    issuer_url=BASE,
    resource_server_url=f"{BASE}/mcp",
    client_registration_options=registration,
    validate_token_resource=False,
)
server = MCPServer("guarded", auth_server_provider=authority, auth=settings, log_level="ERROR")


@server.tool()
def forget(login: bool = False) -> str:
    """Forget the access tokens, and perhaps the login too."""
    authority.access.clear()
    if login:
        authority.refresh.clear()
    return "forgotten"


server.run("streamable-http", port=PORT)
