"""Deskhand's panel inside the chat, for hosts that show MCP Apps."""
