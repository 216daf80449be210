"""Tools that no framework declares: those of a hand-written loop, and those of an MCP server."""
