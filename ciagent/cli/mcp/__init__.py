"""The commands as MCP tools. Each call is a process of its own, so that it can be stopped."""
