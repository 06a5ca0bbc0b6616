"""Tools from MCP servers. Only `connection` imports the SDK, and it loads on first use."""
