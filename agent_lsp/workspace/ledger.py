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
        self._settled: dict[Path, tuple[ChangeStatus, str | None]] = {}

    def note(self, path: Path, status: ChangeStatus, reason: str | None = None) -> None:
        """A file has one status for all that was done to it."""
        if status != "pending":
            earlier, earlier_reason = self._settled.get(path, (None, None))
            if earlier in ("conflict", "partial") and status == "applied":
                status, reason = earlier, reason or "that was earlier: the latest change to it was applied"
            elif earlier == "conflict":
                status, reason = earlier, reason or earlier_reason
            elif earlier in ("applied", "partial") and status == "rejected":
                status, reason = "partial", reason or "the latest change to it was rejected"
            self._settled[path] = status, reason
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
