"""What became of each file's changes, for the user and, in the same words, for the model."""

from contextlib import suppress
from pathlib import Path

from agent_lsp.errors import ToolError
from agent_lsp.events import ChangeStatus, FileChange
from agent_lsp.workspace.view import Workspace


class Ledger:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.entries: dict[Path, tuple[ChangeStatus, str | None]] = {}

    def note(self, path: Path, status: ChangeStatus, reason: str | None = None) -> None:
        earlier, earlier_reason = self.entries.get(path, ("pending", None))
        if earlier == "conflict" and status != "pending":
            status, reason = earlier, reason or earlier_reason
        elif (earlier, status) in (("applied", "rejected"), ("partial", "rejected"), ("partial", "applied")):
            status = "partial"
        self.entries[path] = status, reason

    async def changes(self, only: list[Path] | None = None) -> list[FileChange]:
        return [await self._change(path) for path in dict.fromkeys(self.entries if only is None else only)]

    async def _change(self, path: Path) -> FileChange:
        workspace, found = self._workspace, None
        status, reason = self.entries[path]
        if workspace.buffers.get(path):
            with suppress(ToolError):
                found = await workspace.read(path)
        unsaved = bool(found and found.unsaved)
        return FileChange(
            uri=workspace.uri(path),
            path=workspace.guard.name(path),
            status=status,
            reason=reason,
            saved=status not in ("pending", "rejected") and not unsaved,
            savable=bool(found and unsaved and path.is_absolute() and not (found.users_unsaved or found.diverged)),
        )


def describe(changes: list[FileChange]) -> str:
    return "\n".join(
        f"{change.path}: {change.status}" + f" ({change.reason})" * bool(change.reason) for change in changes
    )
