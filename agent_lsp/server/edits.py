"""Sends edits as WorkspaceEdits, and finds out what became of them: editors say `applied` when they did not."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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

# Seconds to wait for a report: of an open buffer's change, and of a closed file, where none may come.
_CHANGE_TIME, _OPEN_TIME = 2.0, 0.3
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
        through_editor = [item for item in items if not self._needs_disk(item.edit)]
        if preview or self._client.transactional:
            await self._send(through_editor, preview)
        for item in items:
            if self._needs_disk(item.edit):
                approved = not preview or (any(one.claimed for one in through_editor) if through_editor else False)
                item.outcome = (
                    await self._on_disk(item.edit) if approved else Outcome("refused", "it cannot be previewed")
                )
            elif not (preview or self._client.transactional):
                if item.edit.kind == "rename":  # its text must be confirmed while the buffer still has the old name
                    await self._confirm_all(
                        [one for one in items if one is not item and one.edit.path == item.edit.path]
                    )
                await self._send([item], preview)
        moved = {item.edit.path for item in items if item.edit.kind == "rename" and item.claimed}
        for item in items:
            if item.claimed and not item.outcome and item.edit.kind == "edit" and item.edit.path in moved:
                item.outcome = APPLIED
        await self._confirm_all(items, preview)
        return [item.outcome or STALE for item in items]

    def _needs_disk(self, edit: FileEdit) -> bool:
        if edit.kind == "edit":  # an editor may open it in the wrong encoding
            return edit.encoding != "utf-8" and not self._buffers.is_open(edit.path)
        return edit.kind not in self._client.operations

    async def _on_disk(self, edit: FileEdit) -> Outcome:
        moving = self._workspace.read_now(edit.path) if edit.new_path else None
        outcome = await asyncio.to_thread(apply_to_disk, edit)
        if outcome == APPLIED and edit.new_path and moving and moving.unsaved and not moving.misread:
            # The buffer stays behind under the old name, so its unsaved text goes into the moved file.
            write_atomically(edit.new_path, Decoded(moving.held, moving.encoding, moving.bom).encode())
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
                if edit.new_path and self._client.name == "helix":  # it does not move a file into a new folder
                    edit.new_path.parent.mkdir(parents=True, exist_ok=True)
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

        def reported() -> str | None:
            """The buffer's text, once that is no longer the one that the edit was made for."""
            buffer = buffers.get(edit.path)
            if not buffer or buffer.version is None:
                return None
            changed = (
                to_lf(buffer.text) != to_lf(edit.before)
                if edit.version is not None
                else not same_text(buffer.text, edit.before)
            )
            return buffer.text if changed else None

        def is_on_disk() -> bool:
            with suppress(ToolError):
                return read_bytes(edit.path) == Decoded(edit.after, edit.encoding, edit.bom).encode()
            return False

        if not item.claimed:
            await buffers.until(lambda: self._has_moved_on(edit), _OPEN_TIME)
            if not self._has_moved_on(edit):
                return Outcome("refused", item.reason)
        elif same_text(edit.before, edit.after) or (not buffers.is_open(edit.path) and is_on_disk()):
            buffers.forget_unreported(edit.path)
            return APPLIED
        elif await buffers.until(lambda: buffers.is_open(edit.path), _OPEN_TIME):
            await buffers.until(lambda: reported() is not None, _CHANGE_TIME)
        if (text := reported()) is not None:
            landed = preview or same_text(text, edit.after) or await offload(len(text), _is_nearer, text, edit)
            return APPLIED if landed and (item.claimed or not preview) else STALE
        if not item.claimed:
            return STALE
        if preview and (buffers.is_open(edit.path) or edit.kind == "edit" or not is_taken(edit.path)):
            return Outcome("refused", "it was left unticked in the preview")
        buffers.sent(edit.path, item.uri, edit.after)
        return APPLIED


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
