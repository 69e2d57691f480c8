"""An AI coding agent that is a language server."""

__version__ = "0.1.0"
