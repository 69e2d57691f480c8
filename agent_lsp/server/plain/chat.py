"""Chat in a Markdown file. The file is named after its session, so opening it again resumes that."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from agent_lsp.agent.requests import ActionParams, Attachment, ChatParams
from agent_lsp.agent.service import Service
from agent_lsp.editor import Editor, FileEdit, Position, Range
from agent_lsp.errors import AgentError, ToolError
from agent_lsp.server.background import Background
from agent_lsp.server.connection import Connection
from agent_lsp.server.params import AtPosition
from agent_lsp.server.plain import page
from agent_lsp.server.plain.answer import Answer
from agent_lsp.server.plain.choices import Choice
from agent_lsp.server.plain.questions import Questions
from agent_lsp.text.lines import to_lf, with_line_ends
from agent_lsp.text.positions import selected_lines
from agent_lsp.user_files import write_atomically
from agent_lsp.wire import new_id

_PAUSE = 0.05  # between edits, each of which is a step in the editor's undo history
_TYPED_MENTION = re.compile(r'(?<!\S)@"?([^\s"]*)$')


class ChatPages:
    def __init__(
        self, connection: Connection, service: Service, editor: Editor, questions: Questions, background: Background
    ) -> None:
        self._connection, self._service, self._editor = connection, service, editor
        self._questions, self._background, self._workspace = questions, background, service.workspace
        self.answers: dict[str, Answer] = {}  # by session, while they stream
        self._writing = asyncio.Lock()

    def owns(self, path: Path) -> bool:
        return path.suffix == ".md" and path.parent == self._service.project.chat_pages

    def choices(self, path: Path) -> Iterator[Choice]:
        if self.owns(path):
            yield Choice("Send", partial(self._send, path))
            yield Choice("New chat", lambda: self._background.start(self.show(new_id())))

    async def open(self, params: ActionParams) -> None:
        """Go on with the latest chat. A selection is mentioned in it."""
        pages = self._service.project.chat_pages.glob("*.md")
        latest = max(pages, key=lambda path: path.stat().st_mtime_ns, default=None)
        path = await self.show(params.session_id or (latest.stem if latest else new_id()))
        if params.range and params.range.start != params.range.end:
            lines, name = (
                selected_lines(params.range),
                self._workspace.guard.name(self._workspace.buffers.path(params.uri)),
            )
            await self._rewrite(path, lambda text: f"{text}{page.mention(name)}:{lines.start + 1}-{lines.stop}\n")

    async def show(self, session_id: str, catch_up: bool = True) -> Path:
        session = self._service.open_session(session_id)
        path = self._service.project.chat_pages / f"{session.id}.md"
        if not self._workspace.buffers.get(path):
            text = found.text if (found := await self._workspace.read(path)) else page.NEW_PAGE
            write_atomically(path, (page.caught_up(text, session.history) if catch_up else text).encode())
        await self._show_end(path)
        return path

    def explain(self, session_id: str, message: str) -> None:
        """Stream a run that a code action began into a page, where the user can ask on."""
        answer = self.answers[session_id] = Answer()

        async def stream() -> None:
            path = await self.show(session_id, catch_up=False)
            await self._rewrite(path, lambda text: f"{text}{message}\n")
            answer.sent.append(message)
            await self._stream(path, answer)

        self._background.start(stream())

    async def complete(self, params: AtPosition) -> dict[str, Any] | None:
        workspace, at = self._workspace, params.position
        path = workspace.buffers.path(params.text_document.uri)
        if not (self.owns(path) and (buffer := workspace.buffers.get(path))):
            return None
        line = "".join(buffer.text.split("\n")[at.line : at.line + 1])
        if not (typed := _TYPED_MENTION.search(workspace.ruler.cut(line, 0, at.character))):
            return None
        place = Range(start=Position(line=at.line, character=at.character - workspace.ruler.width(typed[0])), end=at)
        items = [
            {
                "label": file.path,
                "kind": lsp.CompletionItemKind.File.value,
                "filterText": f"@{file.path}",
                "sortText": f"{rank:02}",
                "textEdit": {"range": place, "newText": page.mention(file.path)},
            }
            for rank, file in enumerate((await self._service.files(typed[1], 50)).files)
        ]
        return {"isIncomplete": True, "items": items}

    def _send(self, path: Path) -> None:
        found, session_id = self._workspace.read_now(path), path.stem
        message = page.draft(found.text) if found else ""
        answer = self.answers.get(session_id)
        if not message or (answer and message in answer.sent):
            return self._connection.show(f"Type a message under the last `{page.YOU}` heading, then pick Send.")
        if answer and not answer.ended:
            if not self._questions.answer_in_words(session_id, message):
                self._service.steer(session_id, message)
        else:
            self._service.open_session(session_id)
            context = list(self._attachments(message))
            self._service.chat(ChatParams(message=message, session_id=session_id, context=context), self._editor)
            answer = self.answers[session_id] = Answer()
            self._background.start(self._stream(path, answer))
        answer.sent.append(message)
        return answer.changed.set()

    def _attachments(self, message: str) -> Iterator[Attachment]:
        for name, lines in page.mentions(message):
            with suppress(ToolError):  # not every @word is a file
                path = self._workspace.guard.resolve(name)
                if path.exists() or self._workspace.buffers.get(path):
                    ends = [Position(line=line, character=0) for line in (lines.start, lines.stop)] if lines else None
                    yield Attachment(uri=self._workspace.uri(path), range=ends and Range(start=ends[0], end=ends[1]))

    async def _stream(self, path: Path, answer: Answer) -> None:
        start = 0  # of the part of the answer that belongs under the latest heading
        shown = ""
        try:
            while True:
                answer.changed.clear()
                ended = answer.ended
                while answer.sent:
                    await self._rewrite(path, partial(page.with_turn_opened, sent=answer.sent[0]))
                    del answer.sent[0]
                    start, shown = start + len(shown), ""
                    await self._show_end(path)
                if (text := answer.text[start:]) != shown:
                    await self._rewrite(path, partial(page.with_answer, shown=shown, answer=text))
                    shown = text
                if ended:
                    return
                await asyncio.sleep(_PAUSE)
                await answer.changed.wait()
        finally:
            if self.answers.get(path.stem) is answer:
                del self.answers[path.stem]

    async def _rewrite(self, path: Path, change: Callable[[str], str]) -> None:
        async with self._writing:
            while found := await self._workspace.read(path):
                after = with_line_ends(to_lf(change(found.text)), found.held)
                [outcome] = await self._editor.apply([FileEdit("edit", path, found.held, after, found.version)])
                if outcome.state == "applied":
                    return
                if outcome.state == "refused":
                    raise AgentError(
                        f"The editor did not take the answer into the chat ({outcome.reason or 'no reason'})."
                    )

    async def _show_end(self, path: Path) -> None:
        found = await self._workspace.read(path)
        end = Position(line=found.text.count("\n") if found else 0, character=0)
        params = {"uri": self._workspace.uri(path), "takeFocus": True, "selection": Range(start=end, end=end)}
        await self._connection.try_request(lsp.WINDOW_SHOW_DOCUMENT, params)
