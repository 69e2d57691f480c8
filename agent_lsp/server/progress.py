"""Shows a run that a code action began as `$/progress`, which the user can cancel."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from agent_lsp.events import Event, ProgressEvent, ResultEvent, ToolUseEvent
from agent_lsp.server.client import Client
from agent_lsp.server.connection import Connection


@dataclass(slots=True)
class _Report:
    waiting: list[dict[str, Any]] | None = field(default_factory=list)  # until the editor has made the token
    creation: "asyncio.Task[None] | None" = None


class ProgressReports:
    """A run's id is its token."""

    def __init__(self, connection: Connection, client: Client) -> None:
        self._connection, self._client = connection, client
        self._reports: dict[str, _Report] = {}

    def begin(self, run_id: str, title: str) -> None:
        if self._client.shows_progress:
            report = self._reports[run_id] = _Report()
            report.creation = asyncio.create_task(self._create(run_id, report))
            self._send(run_id, {"kind": "begin", "title": title, "cancellable": True, "percentage": 0})

    def follow(self, event: Event) -> None:
        if event.run_id not in self._reports:
            return
        if isinstance(event, ProgressEvent):
            percentage = {} if event.percent is None else {"percentage": round(event.percent)}
            self._send(event.run_id, {"kind": "report", "message": event.step, **percentage})
        elif isinstance(event, ToolUseEvent) and event.status == "executing":
            self._send(event.run_id, {"kind": "report", "message": event.title})
        elif isinstance(event, ResultEvent):
            self._send(event.run_id, {"kind": "end"})

    def _send(self, token: str, value: dict[str, Any]) -> None:
        if (waiting := self._reports[token].waiting) is not None:
            waiting.append(value)
            return
        self._connection.notify(lsp.PROGRESS, {"token": token, "value": value})
        if value["kind"] == "end":
            del self._reports[token]

    async def _create(self, token: str, report: _Report) -> None:
        try:
            await self._connection.request(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE, {"token": token})
        except JsonRpcException:
            del self._reports[token]
            return
        waiting, report.waiting = report.waiting, None
        for value in waiting or ():
            self._send(token, value)
