"""What models write into their text: thinking, and tool calls where the API has no place for them."""

from agent_lsp.providers.textual.adapter import adapt

__all__ = ["adapt"]
