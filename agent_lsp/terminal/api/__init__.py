"""The Python API. Its public names are those of the `agent_lsp` package."""
