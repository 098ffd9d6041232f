"""The MCP server: what the commands know, as tools for a coding agent."""
