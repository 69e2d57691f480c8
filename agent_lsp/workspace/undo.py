"""Undo is the same merge, backwards: it takes a run's changes back and keeps all later ones."""

import asyncio
import base64
from contextlib import suppress
from pathlib import Path

from agent_lsp.editor import Editor
from agent_lsp.errors import ToolError
from agent_lsp.events import ChangeStatus
from agent_lsp.text.diff import apply_hunks, diff_lines
from agent_lsp.text.encoding import decode
from agent_lsp.text.lines import to_lf
from agent_lsp.user_files import write_atomically
from agent_lsp.workspace.applying import Applied, Intent, apply_intents
from agent_lsp.workspace.disk import is_taken
from agent_lsp.workspace.ledger import Ledger
from agent_lsp.workspace.offload import offload
from agent_lsp.workspace.view import Workspace


async def undo(workspace: Workspace, editor: Editor, applied: list[Applied]) -> tuple[Ledger, list[Applied]]:
    """Returns what became of each file, and the changes that could not be taken back at all."""
    ledger, left = Ledger(workspace), []
    for batch in _batches(applied):
        intents = [await _reverse(workspace, change) for change in batch]
        await apply_intents(
            workspace, editor, [intent for intent in intents if not (intent.conflict or intent.refusal)]
        )
        for change, intent in zip(batch, intents, strict=True):
            subject = change.origin or change.path
            assert subject
            status: ChangeStatus = "conflict" if intent.conflict else "rejected" if intent.refusal else "applied"
            ledger.note(subject, status, intent.conflict or intent.refusal)
            if status != "applied" and not intent.done:
                left.append(change)
    return ledger, left[::-1]


def _batches(applied: list[Applied]) -> list[list[Applied]]:
    """Newest first, in as few steps as leave each file in a step only once."""
    batches: list[list[Applied]] = []
    used: set[Path] = set()
    for change in reversed(applied):
        paths = {path for path in (change.origin, change.path) if path}
        if not batches or paths & used:
            batches.append([])
            used = set()
        batches[-1].append(change)
        used |= paths
    return batches


async def _reverse(workspace: Workspace, change: Applied) -> Intent:
    intent = Intent(change.path, change.origin, change.after, change.back, exact=change.exact_before)
    if change.path and not change.encoding.startswith("utf"):
        # The edit may have changed or removed the few characters that the encoding was told by.
        with suppress(ToolError):
            if (found := await workspace.read(change.path)) and (found.encoding != "utf-8" or found.text.isascii()):
                workspace.encodings[change.path] = change.encoding
    if change.origin and change.deleted_data is not None:
        # The file comes back as its exact bytes, which no editor could promise. Its unsaved text follows as an edit.
        data = base64.b64decode(change.deleted_data)
        try:
            await asyncio.to_thread(_restore, change.origin, data, change.deleted_mode)
        except FileExistsError:
            intent.conflict = "a file of that name exists by now"
        except OSError as error:
            intent.refusal = error.strerror
        decoded = decode(data, workspace.encodings.get(change.origin))
        before = apply_hunks([""], change.back)
        intent.origin, intent.base = change.origin, to_lf(decoded.text) if decoded else "\n".join(before)
        intent.hunks = await offload(len(data), diff_lines, intent.base.split("\n"), before)
    return intent


def _restore(path: Path, data: bytes, mode: int | None) -> None:
    if is_taken(path):
        raise FileExistsError
    write_atomically(path, data)
    if mode is not None:
        path.chmod(mode)
