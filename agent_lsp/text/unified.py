"""A reviewed file as a unified diff."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_lsp.editor import ReviewFile, ReviewHunk

_CONTEXT = 3


class DiffLine(NamedTuple):
    text: str
    hunk_id: str | None = None


def unified_diff(file: ReviewFile, hunks: Sequence[ReviewHunk] | None = None) -> Iterator[DiffLine]:
    """Of all the file's hunks, or of those given."""
    hunks = file.hunks if hunks is None else hunks
    move = file.hunks[0].id if file.new_path else None
    yield DiffLine("--- /dev/null" if file.kind == "create" else f"--- a/{file.path}", move)
    yield DiffLine("+++ /dev/null" if file.kind == "delete" else f"+++ b/{file.new_path or file.path}", move)
    lines = file.before.removesuffix("\n").split("\n") if file.before else []
    groups: list[list[ReviewHunk]] = []
    for hunk in (hunk for hunk in hunks if hunk.old_lines or hunk.new_lines):
        if not groups or hunk.line - _end(groups[-1][-1]) > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(hunk)
    shift = 0
    for group in groups:
        start = done = max(group[0].line - _CONTEXT, 0)
        body: list[DiffLine] = []
        for hunk in group:
            body += (DiffLine(f" {line}") for line in lines[done : hunk.line])
            body += _changed(file, hunk, len(lines))
            done = _end(hunk)
        body += (DiffLine(f" {line}") for line in lines[done : done + _CONTEXT])
        old, new = (sum(line.text[0] in signs for line in body) for signs in (" -", " +"))
        yield DiffLine(f"@@ -{start + bool(old)},{old} +{start + shift + bool(new)},{new} @@", group[0].id)
        yield from body
        shift += new - old


def _end(hunk: ReviewHunk) -> int:
    return hunk.line + len(hunk.old_lines)


def _changed(file: ReviewFile, hunk: ReviewHunk, line_count: int) -> Iterator[DiffLine]:
    # What follows a final line break is an empty last line to a hunk, and no line to a reader.
    reaches_end = _end(hunk) == line_count + (not file.before or file.before.endswith("\n"))
    for sign, side in (("-", hunk.old_lines), ("+", hunk.new_lines)):
        shown = side[:-1] if reaches_end and side[-1:] == [""] else side
        yield from (DiffLine(sign + line, hunk.id) for line in shown)
    if reaches_end and file.kind != "delete" and file.before.endswith("\n") != file.after.endswith("\n"):
        if file.before or not file.after.endswith("\n"):
            yield DiffLine(
                f"\\ The final line break is {'added' if file.after.endswith(chr(10)) else 'left out'}", hunk.id
            )
