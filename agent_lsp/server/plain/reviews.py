"""A review as a diff file, a diagnostic on each hunk, and code actions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp

from agent_lsp.agent.requests import DecideParams
from agent_lsp.editor import Range, Review, ReviewFile, ReviewHunk, Verdict
from agent_lsp.server.connection import Connection
from agent_lsp.server.plain.choices import Choice
from agent_lsp.server.plain.questions import Questions
from agent_lsp.server.plain.showing import shown_file
from agent_lsp.text.positions import selected_lines
from agent_lsp.text.unified import DiffLine, unified_diff
from agent_lsp.workspace.offload import offload
from agent_lsp.workspace.view import Workspace

OWN_SOURCE = "agent-lsp"
_LINES_IN_A_MARK = 8


@dataclass(slots=True)
class _Shown:
    review: Review
    diff: list[DiffLine]
    diff_path: Path | None = None


class Reviews:
    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        questions: Questions,
        decide: Callable[[DecideParams], object],
    ) -> None:
        self._connection, self._workspace, self._questions, self._decide = connection, workspace, questions, decide
        self._open: dict[str, _Shown] = {}
        self._marked: set[str] = set()

    async def review(self, review: Review) -> Verdict:
        diff = await offload(sum(len(file.before) + len(file.after) for file in review.files), _diff, review)
        shown = self._open[review.review_id] = _Shown(review, diff)
        names = [file.path for file in review.files]
        question = f"Apply the agent's changes to {', '.join(names) if len(names) < 4 else f'{len(names)} files'}?"
        try:
            self._mark()
            async with shown_file(self._connection, "review.diff", "".join(f"{line.text}\n" for line in diff)) as path:
                shown.diff_path = path
                answer = await self._questions.wait(
                    question,
                    {"Apply": "yes", "Discard": "no"},
                    {"Accept all changes": "yes", "Reject all changes": "no"},
                )
        finally:
            del self._open[review.review_id]
            self._mark()
        return Verdict(accepted=[hunk.id for file in review.files for hunk in file.hunks] if answer == "yes" else [])

    def changed(self, review: Review) -> None:
        if shown := self._open.get(review.review_id):
            shown.review = review
            self._mark()

    def choices(self, path: Path, place: Range) -> Iterator[Choice]:
        lines = selected_lines(place)
        for review_id, shown in self._open.items():
            pointed_at = {line.hunk_id for line in shown.diff[lines.start : lines.stop] if path == shown.diff_path}
            ids = [
                hunk.id
                for file in shown.review.files
                for hunk in file.hunks
                if hunk.id in pointed_at or (_touches(hunk, lines) and self._workspace.buffers.path(file.uri) == path)
            ]
            if ids:
                yield Choice("Accept this change", partial(self._decide, DecideParams(review_id=review_id, accept=ids)))
                yield Choice("Reject this change", partial(self._decide, DecideParams(review_id=review_id, reject=ids)))

    def _mark(self) -> None:
        marks: dict[str, list[dict[str, Any]]] = {uri: [] for uri in self._marked}
        for file in (file for shown in self._open.values() for file in shown.review.files if file.kind != "create"):
            marks.setdefault(file.uri, []).extend(
                {
                    "range": hunk.range,
                    "severity": lsp.DiagnosticSeverity.Information.value,
                    "source": OWN_SOURCE,
                    "message": _describe(file, hunk),
                }
                for hunk in file.hunks
            )
        for uri, diagnostics in marks.items():
            self._connection.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, {"uri": uri, "diagnostics": diagnostics})
        self._marked = {uri for uri, diagnostics in marks.items() if diagnostics}


def _diff(review: Review) -> list[DiffLine]:
    return [line for file in review.files for line in unified_diff(file)]


def _touches(hunk: ReviewHunk, lines: range) -> bool:
    # An insertion lies between two lines, and is offered on both.
    first, stop = (hunk.line, hunk.line + len(hunk.old_lines)) if hunk.old_lines else (hunk.line - 1, hunk.line + 1)
    return first < lines.stop and lines.start < stop


def _describe(file: ReviewFile, hunk: ReviewHunk) -> str:
    if hunk.conflict:
        return "The agent proposed a change here, but you have changed these lines since. Your text stays."
    if file.kind == "delete":
        return "The agent would delete this file."
    if not hunk.new_lines:
        return (
            "The agent would delete these lines."
            if hunk.old_lines
            else f"The agent would move this to {file.new_path}."
        )
    shown = "\n".join(hunk.new_lines[:_LINES_IN_A_MARK]) + "\n…" * (len(hunk.new_lines) > _LINES_IN_A_MARK)
    return f"The agent would {'change this to' if hunk.old_lines else 'insert'}:\n{shown}"
