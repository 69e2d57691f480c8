"""Asks with a prompt. Some editors have none and users dismiss them, so code actions answer as well."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lsprotocol import types as lsp

from agent_lsp.editor import Answer, Question
from agent_lsp.errors import ToolError
from agent_lsp.server.connection import Connection
from agent_lsp.server.plain.choices import Choice
from agent_lsp.server.plain.showing import shown_file
from agent_lsp.tools.output import one_line, shorten
from agent_lsp.workspace.view import Workspace

_BUTTONS = {"once": "Allow", "always": "Always allow", "deny": "Deny"}
_FITS_A_STATUS_LINE = 70
_SAVE_CHECK_INTERVAL = 0.3


class Questions:
    def __init__(self, connection: Connection, workspace: Workspace) -> None:
        self._connection, self._workspace = connection, workspace
        self._open: dict[asyncio.Future[str], Mapping[str, str]] = {}
        self._in_words: dict[str, asyncio.Future[str]] = {}  # by session

    def choices(self) -> Iterator[Choice]:
        for answer, titles in self._open.items():
            for title, value in titles.items():
                yield Choice(title, partial(_settle, answer, value))

    def answer_in_words(self, session_id: str, words: str) -> bool:
        """Whether a question was waiting for them."""
        if answer := self._in_words.get(session_id):
            _settle(answer, words)
        return bool(answer)

    async def ask(self, question: Question, has_page: bool) -> Answer:
        if question.kind == "permission":
            return Answer(answer=await self._permit(question))
        if not (question.options or has_page):
            return Answer()  # there is nowhere to type, so the model ends with its question instead
        answer = self._in_words[question.session_id] = asyncio.get_running_loop().create_future()
        titles = {f"Answer: {shorten(one_line(option), 100)}": option for option in question.options}
        buttons = {option: option for option in question.options}
        try:
            return Answer(answer=await self.wait(question.question, buttons, titles | {"Give no answer": ""}, answer))
        finally:
            del self._in_words[question.session_id]

    async def _permit(self, question: Question) -> str:
        subject = question.subject or question.question
        short = shorten(one_line(subject), 200)
        titles = {"once": f"Allow: {short}", "always": f"Always allow: {question.always}", "deny": f"Deny: {short}"}
        buttons = {_BUTTONS[option]: option for option in question.options}
        # Nobody should allow a command of which a status line shows only the start.
        whole = question.question if "\n" in subject or len(subject) > _FITS_A_STATUS_LINE else None
        async with shown_file(self._connection, "permission.md", whole and f"``````\n{whole}\n``````\n"):
            return await self.wait(question.question, buttons, {titles[option]: option for option in question.options})

    async def have_saved(self, paths: Sequence[Path]) -> None:
        def are_saved() -> bool:
            with suppress(ToolError):
                return not any(found and found.unsaved for found in map(self._workspace.read_now, paths))
            return True

        names, skip = ", ".join(map(self._workspace.guard.name, paths)), {"Run without saving": "skip"}
        asking = asyncio.create_task(self.wait(f"Save {names}: the agent's command waits for it.", skip, skip))
        try:
            # Checked on a timer too: no save is reported for a file type that this server is not given.
            while not (asking.done() or await self._workspace.buffers.until(are_saved, _SAVE_CHECK_INTERVAL)):
                pass
        finally:
            asking.cancel()

    async def wait(
        self,
        text: str,
        buttons: Mapping[str, str],
        titles: Mapping[str, str],
        answer: "asyncio.Future[str] | None" = None,
    ) -> str:
        """The value of the button or of the code action that the user picks."""
        answer = answer or asyncio.get_running_loop().create_future()
        self._open[answer] = titles
        prompting = asyncio.create_task(self._prompt(" ".join(text.split()), buttons, answer))
        try:
            return await answer
        finally:
            del self._open[answer]
            prompting.cancel()

    async def _prompt(self, text: str, buttons: Mapping[str, str], answer: "asyncio.Future[str]") -> None:
        params = {"type": lsp.MessageType.Info.value, "message": text, "actions": [{"title": one} for one in buttons]}
        pressed = await self._connection.try_request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params) if buttons else None
        if isinstance(pressed, dict) and pressed.get("title") in buttons:
            _settle(answer, buttons[pressed["title"]])
        else:
            self._connection.show(f"Answer with a code action: {text}")


def _settle(answer: "asyncio.Future[str]", value: str) -> None:
    if not answer.done():
        answer.set_result(value)
