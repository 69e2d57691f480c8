"""Sends edits as WorkspaceEdits, and finds out what became of them: editors say `applied` when they did not."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from agent_lsp.editor import FileEdit, Outcome
from agent_lsp.errors import ToolError
from agent_lsp.server.client import Client
from agent_lsp.server.connection import Connection
from agent_lsp.text.diff import diff_lines
from agent_lsp.text.encoding import Decoded
from agent_lsp.text.lines import same_text, to_lf
from agent_lsp.text.positions import Point
from agent_lsp.user_files import write_atomically
from agent_lsp.workspace.disk import apply_to_disk, is_taken, read_bytes
from agent_lsp.workspace.offload import offload
from agent_lsp.workspace.view import Workspace

APPLIED, STALE = Outcome("applied"), Outcome("stale")

# Seconds to wait for the editor's report
_CHANGE_TIME = 2.0  # of a change to an open buffer
_SETTLING_TIME = 1.0  # of the rest of that change
_OPEN_TIME = 0.3  # on a closed file, where none may come
_ANNOTATION = "agent"


@dataclass(slots=True)
class _Sent:
    edit: FileEdit
    uri: str
    changes: list[dict[str, Any]]
    outcome: Outcome | None = None
    claimed: bool = False
    reason: str | None = None


class EditSender:
    def __init__(self, connection: Connection, client: Client, workspace: Workspace) -> None:
        self._connection, self._client, self._workspace = connection, client, workspace
        self._buffers = workspace.buffers

    async def apply(self, edits: Sequence[FileEdit], preview: bool) -> list[Outcome]:
        items = [await self._prepare(edit, preview) for edit in edits]
        # An editor that cannot rename would be left with an edited buffer under the old name.
        moves_on_disk = {edit.path for edit in edits if edit.kind == "rename" and self._needs_disk(edit)}
        carried = {
            item.edit.path: item for item in items if item.edit.kind == "edit" and item.edit.path in moves_on_disk
        }
        items_left = [item for item in items if carried.get(item.edit.path) is not item]
        through_editor = [item for item in items_left if not self._needs_disk(item.edit)]
        at_once = preview or self._client.transactional
        if at_once:
            await self._send(through_editor, preview)
        for item in items_left:
            if not self._needs_disk(item.edit):
                if item.edit.kind == "rename" and not at_once:  # confirmed while the buffer still has the old name
                    await self._confirm_all([one for one in items if one.claimed and one.edit.path == item.edit.path])
                await self._send([] if at_once else [item], preview)
            elif preview and not any(one.claimed for one in through_editor):
                item.outcome = Outcome("refused", "the editor's preview cannot show it, so set `review` to auto")
            elif item.edit.kind == "rename":
                item.outcome = await self._move_on_disk(item.edit, carried.get(item.edit.path))
            else:
                item.outcome = await asyncio.to_thread(apply_to_disk, item.edit)
        moved = {item.edit.path for item in items if item.edit.kind == "rename" and item.claimed}
        for item in items:
            if item.claimed and not item.outcome and item.edit.kind == "edit" and item.edit.path in moved:
                item.outcome = APPLIED
        await self._confirm_all(through_editor, preview)
        return [item.outcome or STALE for item in items]

    def _needs_disk(self, edit: FileEdit) -> bool:
        if edit.kind == "edit":  # an editor may open it in the wrong encoding
            return edit.encoding != "utf-8" and not self._buffers.is_open(edit.path)
        return edit.kind not in self._client.operations

    async def _move_on_disk(self, move: FileEdit, edited: _Sent | None) -> Outcome:
        """Any buffer stays behind under the old name, so its unsaved text goes into the moved file with the edit."""
        found = self._workspace.read_now(move.path)
        if not (found and move.new_path) or (edited and found.held != edited.edit.before):
            return STALE
        outcome = await asyncio.to_thread(apply_to_disk, move)
        if outcome == APPLIED and (edited or (found.unsaved and not found.misread)):
            text = Decoded(edited.edit.after if edited else found.held, found.encoding, found.bom)
            await asyncio.to_thread(write_atomically, move.new_path, text.encode())
        if edited:
            edited.outcome = outcome
        return outcome

    async def _prepare(self, edit: FileEdit, preview: bool) -> _Sent:
        uri = self._workspace.uri(edit.path)
        note = {"annotationId": _ANNOTATION} if preview else {}
        changes: list[dict[str, Any]] = []
        if edit.kind == "delete":
            changes.append({"kind": "delete", "uri": uri, "options": {"ignoreIfNotExists": True}, **note})
        elif edit.new_path:
            changes.append({"kind": "rename", "oldUri": uri, "newUri": self._workspace.uri(edit.new_path), **note})
        else:
            if edit.kind == "create":
                changes.append({"kind": "create", "uri": uri, "options": {"ignoreIfExists": True}, **note})
            spans = await offload(len(edit.before), self._client.ruler.edits, edit.before, edit.after)
            # Neovim takes version 0 to mean "do not check", and its first change takes a buffer past 1.
            version = 1 if edit.version == 0 and self._client.is_neovim else edit.version
            text_edits = [{"range": _range(start, end), "newText": text, **note} for start, end, text in spans]
            changes += [{"textDocument": {"uri": uri, "version": version}, "edits": text_edits}] if spans else []
        return _Sent(edit, uri, changes)

    async def _send(self, items: list[_Sent], preview: bool) -> None:
        vacated = set()
        for item in items:
            edit = item.edit
            target = edit.path if edit.kind == "create" else edit.new_path
            if (target and target not in vacated and is_taken(target)) or (
                edit.kind != "rename" and self._has_moved_on(edit)
            ):
                item.outcome = STALE
            elif edit.kind in ("delete", "rename"):
                vacated.add(edit.path)
            if target and not item.outcome:
                self._make_way(edit, target)
        if not (items := [item for item in items if not item.outcome]):
            return
        workspace_edit: dict[str, Any] = {"documentChanges": [change for item in items for change in item.changes]}
        if preview:
            workspace_edit["changeAnnotations"] = {
                _ANNOTATION: {"label": "The agent's edits", "needsConfirmation": True}
            }
        try:
            reply = await self._connection.request(
                lsp.WORKSPACE_APPLY_EDIT, {"label": "agent-lsp", "edit": workspace_edit}
            )
        except JsonRpcException as error:
            reply = {"failureReason": error.message}
        for item in items:
            item.claimed = isinstance(reply, dict) and reply.get("applied") is True
            item.reason = reply.get("failureReason") if isinstance(reply, dict) else None

    def _make_way(self, edit: FileEdit, target: Path) -> None:
        """Helix moves no file into a new folder. Neovim, told to ignore one that exists, creates nothing at all."""
        if (self._client.name, edit.kind) in (("helix", "rename"), ("neovim", "create")):
            with suppress(OSError):  # the editor then fails in its own way
                target.parent.mkdir(parents=True, exist_ok=True)
                if edit.kind == "create" and edit.version is None:
                    target.touch()

    def _has_moved_on(self, edit: FileEdit) -> bool:
        buffer = self._buffers.get(edit.path)
        if not buffer or buffer.version is None:
            return edit.version is not None
        return buffer.version != edit.version or buffer.text != edit.before

    async def _confirm_all(self, items: list[_Sent], preview: bool = False) -> None:
        async def confirm(item: _Sent) -> None:
            is_text = item.edit.kind in ("edit", "create")
            item.outcome = await (self._confirm_text(item, preview) if is_text else self._confirm_operation(item))

        await asyncio.gather(*(confirm(item) for item in items if not item.outcome))

    async def _confirm_operation(self, item: _Sent) -> Outcome:
        path, new_path = item.edit.path, item.edit.new_path
        if not (item.claimed and (is_taken(new_path) if new_path else True)):
            return Outcome("refused", item.reason)
        await self._buffers.until(lambda: not self._buffers.is_open(path), _OPEN_TIME)
        if (unreported := self._buffers.forget_unreported(path)) and new_path and not self._buffers.is_open(new_path):
            self._buffers.sent(new_path, self._workspace.uri(new_path), unreported.text)
        if new_path and path in self._buffers.agent_texts:
            self._buffers.agent_texts[new_path] = self._buffers.agent_texts.pop(path)
        return APPLIED

    async def _confirm_text(self, item: _Sent, preview: bool) -> Outcome:
        edit, buffers = item.edit, self._buffers
        if not item.claimed:
            typed = await buffers.until(lambda: self._has_moved_on(edit), _OPEN_TIME)
            return STALE if typed else Outcome("refused", item.reason)
        if same_text(edit.before, edit.after) or (not buffers.is_open(edit.path) and _is_on_disk(edit)):
            buffers.forget_unreported(edit.path)
            return APPLIED
        if await buffers.until(lambda: buffers.is_open(edit.path), _OPEN_TIME):
            await buffers.until(lambda: self._reported(edit) is not None, _CHANGE_TIME)
        if (text := await self._settled(edit)) is not None:
            if self._client.is_neovim:
                buffers.by_path[edit.path].learn_final_break(edit.after)
            landed = preview or same_text(text, edit.after) or await offload(len(text), _is_nearer, text, edit)
            return APPLIED if landed else STALE
        if preview and (buffers.is_open(edit.path) or edit.kind == "edit" or not is_taken(edit.path)):
            return Outcome("refused", "it was left unticked in the preview")
        buffers.sent(edit.path, item.uri, edit.after)
        return APPLIED

    def _reported(self, edit: FileEdit) -> str | None:
        """The buffer's text, once that is no longer the one that the edit was made for."""
        buffer = self._buffers.get(edit.path)
        if not buffer or buffer.version is None:
            return None
        just_opened = edit.version is None and same_text(buffer.text, edit.before)
        return None if just_opened or to_lf(buffer.text) == to_lf(edit.before) else buffer.text

    async def _settled(self, edit: FileEdit) -> str | None:
        """Neovim reports a buffer once in the middle of an edit, and again a moment after it."""

        def is_done() -> bool:
            return (text := self._reported(edit)) is None or same_text(text, edit.after)

        await self._buffers.until(is_done, _SETTLING_TIME)
        return self._reported(edit)


def _is_on_disk(edit: FileEdit) -> bool:
    with suppress(ToolError):
        return read_bytes(edit.path) == Decoded(edit.after, edit.encoding, edit.bom).encode()
    return False


def _is_nearer(text: str, edit: FileEdit) -> bool:
    """The user typed as the edit was sent. Did the editor apply the edit as well, or skip it?"""

    def distance(other: str) -> int:
        lines = to_lf(other).split("\n")
        hunks = diff_lines(lines, to_lf(text).split("\n"))
        return sum(
            _characters_changed("\n".join(lines[one.start : one.end]), "\n".join(one.lines)) + 1 for one in hunks
        )

    return distance(edit.after) < distance(edit.before)


def _characters_changed(old: str, new: str) -> int:
    from rapidfuzz.distance import Indel

    return Indel.distance(old, new) if len(old) * len(new) < 10**9 else len(old) + len(new)


def _range(start: Point, end: Point) -> dict[str, Any]:
    return {"start": {"line": start[0], "character": start[1]}, "end": {"line": end[0], "character": end[1]}}
