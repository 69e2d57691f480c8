"""A run's events as Markdown."""

import asyncio

from agent_lsp.events import DiscardEvent, Event, NoticeEvent, ResultEvent, TextEvent, ToolResultEvent, ToolUseEvent
from agent_lsp.workspace.ledger import describe


class Answer:
    def __init__(self) -> None:
        self.text = ""
        self.sent: list[str] = []  # the user's messages that have no heading after them yet
        self.ended = False
        self.changed = asyncio.Event()
        self._titles: dict[str, str] = {}
        self._reply: tuple[str, int] = "", 0  # the id of the reply that is streaming, and where it starts

    def follow(self, event: Event) -> None:
        if isinstance(event, TextEvent) and event.is_text:
            if event.message_id != self._reply[0]:
                self._reply = event.message_id, len(self.text)
                self.paragraph("")
            self.text += event.content
        elif isinstance(event, DiscardEvent) and event.message_id == self._reply[0]:
            self.text = self.text[: self._reply[1]]
        elif isinstance(event, ToolUseEvent):
            self._titles[event.id] = " ".join(event.title.split())
        elif isinstance(event, ToolResultEvent):
            self.paragraph(f"> {self._titles.pop(event.id)}" + f": {event.summary}" * (event.status != "success"))
        elif isinstance(event, NoticeEvent):
            self.paragraph(f"> {event.content}")
        elif isinstance(event, ResultEvent):
            for line in filter(None, [ending(event), *describe(event.changes).splitlines()]):
                self.paragraph(f"> {line}")
            self.ended = True
        self.changed.set()

    def paragraph(self, text: str) -> None:
        self.text += ("\n\n" if self.text and not self.text.endswith("\n\n") else "") + text
        self.changed.set()


def ending(result: ResultEvent) -> str | None:
    endings = {"cancelled": "Stopped.", "maxTurns": "The agent reached its limit of turns."}
    return result.error.message if result.error else endings.get(result.stop_reason)
