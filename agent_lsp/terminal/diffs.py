"""Changes as coloured unified diffs."""

from collections.abc import Sequence
from typing import TextIO

from agent_lsp.editor import FileEdit, ReviewFile, ReviewHunk
from agent_lsp.terminal.screen import Screen, Style
from agent_lsp.text.diff import diff_lines
from agent_lsp.text.lines import to_lf
from agent_lsp.text.unified import unified_diff
from agent_lsp.tools.output import visible
from agent_lsp.workspace.guard import Guard

_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_HEADER_LINES = 2


def show_diff(screen: Screen, stream: TextIO, file: ReviewFile, hunks: Sequence[ReviewHunk] | None = None) -> None:
    painted = []
    for at, (line, _) in enumerate(unified_diff(file, hunks)):
        style: Style = "bold" if at < _HEADER_LINES else _STYLES.get(line[0], "")
        shown = line if line.isprintable() else visible(line).replace("\n", "\\n")  # a file's name may hold one
        painted.append(screen.paint(shown, style, stream) + "\n")
    screen.write("".join(painted), stream)


def as_reviewed(edit: FileEdit, guard: Guard) -> ReviewFile:
    """An edit that no review has shown, with as much of a review's form as a diff needs."""
    before, after = to_lf(edit.before), to_lf(edit.after)
    old = before.split("\n")
    hunks = [
        ReviewHunk.model_construct(
            id="", line=hunk.start, old_lines=old[hunk.start : hunk.end], new_lines=list(hunk.lines)
        )
        for hunk in ([] if edit.new_path else diff_lines(old, after.split("\n")))
    ]
    return ReviewFile.model_construct(
        path=guard.name(edit.path),
        new_path=guard.name(edit.new_path) if edit.new_path else None,
        kind=edit.kind,
        before=before,
        after=after,
        hunks=hunks or [ReviewHunk.model_construct(id="", line=0, old_lines=[], new_lines=[])],
    )
