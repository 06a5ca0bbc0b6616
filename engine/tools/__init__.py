"""What a tool is, and the file, shell, web and MCP tools."""
