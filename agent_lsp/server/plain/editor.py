"""Review, questions, stop and undo with prompts where the editor has them, and with code actions everywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_lsp.agent.service import Service
from agent_lsp.editor import Editor, Range
from agent_lsp.events import Event
from agent_lsp.server.background import Background
from agent_lsp.server.client import Client
from agent_lsp.server.connection import Connection

OWN_SOURCE = "agent-lsp"


@dataclass(slots=True)
class _Open:
    choices: dict[str, Callable[[], object]]


class PlainEditor:
    editor: Editor

    def __init__(self, connection: Connection, client: Client, service: Service, background: Background) -> None:
        self._connection, self._client, self._service, self._background = connection, client, service, background
        self.has_no_panel = "events" not in client.custom
        self.capabilities: dict[str, Any] = {}

    def follow(self, event: Event) -> None:
        pass

    def owns(self, path: Path) -> bool:
        return False

    def choices(self, path: Path, place: Range) -> list[tuple[str, str]]:
        return []
