"""The language server: handlers, and the Editor port over LSP."""
