"""Importing only what the daemon uses of the MCP SDK. The whole of it takes twice as long, and 20 MB more."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

from pydantic import BaseModel


def _lazy_package(name: str) -> ModuleType:
    """A package whose modules can be imported, and whose `__init__` runs when one of its own names is first used."""
    spec = importlib.util.find_spec(name)
    if not (spec and (loader := spec.loader)):
        raise ModuleNotFoundError(name)
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def first_use(attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__all__":
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = first_use
    return package


def import_server_side() -> None:
    """Call this before anything else imports `mcp`, whose `__init__` brings in the client and a second server."""
    if "mcp" in sys.modules:
        return
    sdk = _lazy_package("mcp")
    vars(sdk)["server"] = _lazy_package("mcp.server")
    # It has hundreds of models, and a client uses a dozen. This has each one built when it is first used.
    BaseModel.model_config["defer_build"] = True
    try:
        importlib.import_module("mcp.server.streamable_http_manager")
    finally:
        del BaseModel.model_config["defer_build"]
