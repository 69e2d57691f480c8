"""Puts the parts together, and adds what a panel would otherwise show: how a run ended, stop and undo."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lsprotocol import types as lsp

from agent_lsp.agent.requests import ActionParams, DecideParams
from agent_lsp.agent.service import Service
from agent_lsp.editor import Answer, Editor, Question, Range
from agent_lsp.errors import BadRequest
from agent_lsp.events import CheckpointEvent, Event, NoticeEvent, ResultEvent, StartEvent
from agent_lsp.server.background import Background
from agent_lsp.server.client import Client
from agent_lsp.server.connection import Connection
from agent_lsp.server.plain.answer import ending
from agent_lsp.server.plain.chat import ChatPages
from agent_lsp.server.plain.choices import Choice
from agent_lsp.server.plain.questions import Questions
from agent_lsp.server.plain.reviews import Reviews
from agent_lsp.server.plain.showing import shown_folder
from agent_lsp.tools.output import shorten
from agent_lsp.wire import new_id

_CHOICES_KEPT = 500
_UNDO_DEPTH = 50
_FITS_A_MESSAGE = 160


class PlainEditor:
    def __init__(
        self, connection: Connection, client: Client, service: Service, editor: Editor, background: Background
    ) -> None:
        self.client = client
        self._connection, self._service, self._editor, self._background = connection, service, editor, background
        self.questions = Questions(connection, service.workspace)
        self.reviews = Reviews(connection, service.workspace, self.questions, self._decide)
        self.pages = ChatPages(connection, service, editor, self.questions, background)
        self._offered: OrderedDict[str, Callable[[], object]] = OrderedDict()
        self._undoable: deque[str] = deque(maxlen=_UNDO_DEPTH)
        self._action_runs: set[str] = set()
        self._left_pending: str | None = None  # the latest session whose edits were never decided on

    def owns(self, path: Path) -> bool:
        return self.pages.owns(path) or path.parent.parent == shown_folder()

    async def ask(self, question: Question) -> Answer:
        if answer := self.pages.answers.get(question.session_id):
            answer.paragraph("\n".join(f"> {line}" for line in question.question.splitlines()))
        return await self.questions.ask(question, has_page=bool(answer))

    def open_chat(self, params: ActionParams) -> None:
        self._background.start(self.pages.open(params))

    def choices(self, path: Path, place: Range) -> Iterator[tuple[str, str]]:
        """Each title, with the key that `choose` takes."""
        parts = (
            self.reviews.choices(path, place),
            self.questions.choices(),
            self.pages.choices(path),
            self._controls(),
        )
        for choice in (choice for part in parts for choice in part):
            self._offered[key := new_id()] = choice.take
            if len(self._offered) > _CHOICES_KEPT:
                self._offered.popitem(last=False)
            yield choice.title, key

    def choose(self, key: str) -> None:
        if key not in self._offered:
            raise BadRequest("That code action is out of date. Open the list again.")
        self._offered[key]()

    def follow(self, event: Event) -> None:
        if answer := self.pages.answers.get(event.session_id):
            answer.follow(event)
        if self.client.has_panel:
            return
        if isinstance(event, StartEvent) and event.action and event.agent == "ask":
            self.pages.explain(event.session_id, event.message)
        elif isinstance(event, StartEvent) and event.action:
            self._action_runs.add(event.run_id)
        elif isinstance(event, CheckpointEvent) and event.run_id not in self._undoable:
            self._undoable.append(event.run_id)
        elif isinstance(event, NoticeEvent) and not answer:
            self._connection.show(event.content)
        elif isinstance(event, ResultEvent):
            if any(change.status == "pending" for change in event.changes):
                self._left_pending = event.session_id
            if event.run_id in self._action_runs:
                self._action_runs.remove(event.run_id)
                self._report(event)

    def _report(self, result: ResultEvent) -> None:
        if text := ending(result):
            self._connection.show(text, lsp.MessageType.Error if result.error else lsp.MessageType.Info)
        elif not result.changes and len(result.text) > _FITS_A_MESSAGE:
            self._background.start(self.pages.show(result.session_id))
        elif result.changes and all(change.status == "rejected" for change in result.changes):
            self._connection.show("Nothing was changed.")
        elif result.text:
            self._connection.show(shorten(result.text, _FITS_A_MESSAGE))

    def _controls(self) -> Iterator[Choice]:
        if self.client.has_panel:
            return
        if runs := list(self._service.runs.values()):
            yield Choice("Stop the agent", lambda: [run.cancel() for run in runs])
            return
        if self._undoable:
            yield Choice("Undo the agent's last change", partial(self._undo, self._undoable[-1]))
        if self._left_pending:
            yield Choice("Review the agent's pending changes", partial(self._review_pending, self._left_pending))

    def _decide(self, params: DecideParams) -> None:
        self._background.start(self._service.decide(params))

    def _undo(self, run_id: str) -> None:
        async def undo() -> None:
            self._connection.show((await self._service.undo(run_id, self._editor)).message)

        if run_id in self._undoable:
            self._undoable.remove(run_id)
            self._background.start(undo())

    def _review_pending(self, session_id: str) -> None:
        self._left_pending = None
        self._background.start(self._service.pending(session_id, self._editor))
