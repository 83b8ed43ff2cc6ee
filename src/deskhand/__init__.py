"""Deskhand gives MCP clients hands on a computer and keeps its person in charge.

The public interface is the `deskhand` command, its tools, its routes and its settings. Of the Python names, only
`__version__` and those in `deskhand.widget.__all__` are public.
"""

__all__ = ["__version__"]

__version__ = "0.2.0"
