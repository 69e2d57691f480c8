"""The whole agent through standard LSP alone, for an editor with no plugin."""
