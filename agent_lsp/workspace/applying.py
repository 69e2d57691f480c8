"""Gets changes into the editor: merge with each file as it is now, send, and try again if it changed meanwhile."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_lsp.editor import Editor, FileEdit
from agent_lsp.errors import ToolError
from agent_lsp.text.diff import Hunk, reversed_hunks, split_both
from agent_lsp.text.encoding import BOM
from agent_lsp.text.lines import same_text, to_lf, with_line_ends
from agent_lsp.text.merge import Placed, apply_placed, place, taken_up
from agent_lsp.wire import Wire, new_id
from agent_lsp.workspace.offload import offload
from agent_lsp.workspace.view import Snapshot, Workspace

_ATTEMPTS = 8
_ORDER = {"delete": 0, "edit": 1, "rename": 2, "create": 3}  # a path is vacated before it is used again


class Applied(Wire):
    """A change that was made, with all that it takes to undo it."""

    origin: Path | None
    path: Path | None
    after: str = ""
    back: list[Hunk] = []  # from `after` to the text as it was
    encoding: str = "utf-8"
    exact_before: str | None = None  # where the edit removed line ends that the remaining ones do not tell
    deleted_data: str | None = None  # the deleted file's bytes, in base64
    deleted_mode: int | None = None


@dataclass(slots=True)
class Intent:
    """What to do to one file, and afterwards what came of it."""

    origin: Path | None
    path: Path | None
    base: str
    hunks: list[Hunk]  # on `base`; for a new file they give its whole text
    crlf: bool = False
    exact: str | None = None  # the result with its line ends, if the file has not changed since
    done: bool = False  # any of it
    landed: list[Hunk] = field(default_factory=list)  # the hunks that the file now has
    conflict: str | None = None
    refusal: str | None = None


@dataclass(slots=True)
class _Step:
    intent: Intent
    edit: FileEdit
    record: Applied
    found: Snapshot | None
    hunks: list[Hunk] = field(default_factory=list)


async def apply_intents(
    workspace: Workspace, editor: Editor, intents: Sequence[Intent], preview: bool = False
) -> list[Applied]:
    """Returns what was done, in the order in which it was done."""
    done: list[Applied] = []
    async with workspace.applying:
        waiting, failures = list(intents), 0
        while waiting and failures < _ATTEMPTS:
            stale = await _attempt(workspace, editor, waiting, preview, done)
            if len(stale) == len(waiting):
                failures += 1
                await _open_ring(workspace, editor, stale, done)
            waiting = stale
        for intent in waiting:
            intent.conflict = "the file kept changing while the edit was sent"
    workspace.index.invalidate()
    return done


async def _attempt(
    workspace: Workspace, editor: Editor, intents: list[Intent], preview: bool, done: list[Applied]
) -> list[Intent]:
    """Returns those that must be tried again."""
    vacated = {intent.origin for intent in intents if intent.origin != intent.path}
    steps = [step for intent in intents for step in await _plan(workspace, intent, vacated)]
    steps.sort(key=lambda step: _ORDER[step.edit.kind])
    outcomes = await editor.apply([step.edit for step in steps], preview) if steps else []
    stale = {}
    for step, outcome in zip(steps, outcomes, strict=True):
        if outcome.state == "stale":
            stale[id(step.intent)] = step.intent
        elif outcome.state == "refused":
            step.intent.hunks, step.intent.refusal = [], outcome.reason or "the editor did not apply it"
        else:
            if step.edit.kind == "edit" and (preview or outcome.reason):
                _keep_taken(workspace, step, certain=preview)
            _record(workspace, step, outcome.reason)
            done.append(step.record)
    return list(stale.values())


async def _open_ring(workspace: Workspace, editor: Editor, stuck: list[Intent], done: list[Applied]) -> None:
    """Files that take each other's names all wait for one another, until one steps aside."""
    if {intent.origin for intent in stuck} == {intent.path for intent in stuck}:
        for intent in stuck:
            if intent.origin and intent.origin != intent.path:
                aside = Intent(intent.origin, intent.origin.with_stem(f"{intent.origin.stem}-{new_id()}"), "", [])
                await _attempt(workspace, editor, [aside], preview=False, done=done)
                intent.origin = aside.origin
                return


async def _plan(workspace: Workspace, intent: Intent, vacated: set[Path | None]) -> list[_Step]:
    origin, path = intent.origin, intent.path
    try:
        taken = path and path != origin and path not in vacated and await workspace.read(path)
        found = await workspace.read(origin) if origin else None
    except ToolError as error:
        intent.refusal = error.message
        return []
    if taken:
        intent.conflict = "a file of that name exists by now"
    elif origin is None:
        return [_creation(workspace, intent, path in vacated)]
    elif found is None:
        intent.conflict = "the file is gone" if path else None
    elif path:
        return await offload(len(found.text), _edits, intent, origin, found)
    elif not same_text(found.text, intent.base):
        intent.conflict = "the file has changed, so it was not deleted"
    else:
        record = Applied(origin=origin, path=None, back=[Hunk(0, 1, tuple(found.text.split("\n")))])
        if found.data is not None:
            record.deleted_data = base64.b64encode(found.data).decode()
            record.deleted_mode = origin.stat().st_mode & 0o777
        return [_Step(intent, FileEdit("delete", origin, found.held, "", found.version), record, found, intent.hunks)]
    return []


def _creation(workspace: Workspace, intent: Intent, is_vacated: bool) -> _Step:
    assert intent.path
    text = apply_placed([""], place(intent.hunks, [""], [""]))
    edit = FileEdit("create", intent.path, "", text.replace("\n", "\r\n") if intent.crlf else text)
    if not is_vacated and (left_open := workspace.buffers.get(intent.path)):  # its file was deleted under it
        edit = replace(edit, before=left_open.text, version=left_open.version)
    return _Step(intent, edit, Applied(origin=None, path=intent.path, after=text), None, intent.hunks)


def _edits(intent: Intent, origin: Path, found: Snapshot) -> list[_Step]:
    base, lines = split_both(intent.base, found.text)
    placed = place(intent.hunks, base, lines)
    clash = next((hunk for hunk, state in placed if state == "conflict"), None)
    if intent.hunks:
        intent.conflict = f"line {clash.start + 1} was changed meanwhile, and that text was kept" if clash else None
    fitting = [hunk for hunk, (_, state) in zip(intent.hunks, placed, strict=True) if state != "conflict"]
    record = _edited(origin, lines, placed)
    text, record.encoding = record.after, found.encoding
    exact = BOM * found.held.startswith(BOM) + with_line_ends(text, found.held)
    if intent.exact and with_line_ends(intent.base, intent.exact) == found.held:
        exact = intent.exact
    elif "\r" in found.held and to_lf(found.held) == found.text and with_line_ends(found.text, exact) != found.held:
        record.exact_before = found.held
    edit = FileEdit("edit", origin, found.held, exact, found.version, found.encoding, found.bom)
    steps = []
    if text == found.text:
        intent.landed += fitting
    elif found.misread or found.binary:
        intent.refusal = "the file is not text that the editor has read correctly"
        return []
    else:
        steps.append(_Step(intent, edit, record, found, fitting))
    if intent.path != origin:
        move = FileEdit("rename", origin, after=text, new_path=intent.path)
        steps.append(_Step(intent, move, Applied(origin=origin, path=intent.path), found))
    return steps


def _edited(path: Path, lines: list[str], placed: list[Placed]) -> Applied:
    back = reversed_hunks(lines, (hunk for hunk, state in placed if state == "free"))
    return Applied(origin=path, path=path, after=apply_placed(lines, placed), back=back)


def _keep_taken(workspace: Workspace, step: _Step, certain: bool) -> None:
    """The editor may have made only some of the hunks, such as those ticked in a preview, and does not say which."""
    if step.found and (now := workspace.buffers.get(step.edit.path)):
        base, before = split_both(step.intent.base, step.found.text)
        placed = dict(zip(step.hunks, place(step.hunks, base, before), strict=True))
        ticked = set(taken_up((hunk for hunk, _ in placed.values()), before, to_lf(now.text).split("\n")))
        step.hunks = [hunk for hunk, (there, state) in placed.items() if there in ticked or state == "present"]
        if certain:  # otherwise the rest may yet come, and must then be undone too
            step.record = _edited(step.edit.path, before, [placed[hunk] for hunk in step.hunks])


def _record(workspace: Workspace, step: _Step, doubt: str | None) -> None:
    intent, edit, found, path = step.intent, step.edit, step.found, step.record.path
    intent.done, intent.origin, intent.refusal = True, path, doubt or intent.refusal
    if edit.kind != "rename":
        intent.hunks = []
        intent.landed += step.hunks
    if not path:
        return
    buffers = workspace.buffers
    if not (found and found.users_unsaved) and (buffers.get(path) or edit.kind == "rename"):
        buffers.agent_texts[path] = edit.after if edit.kind == "rename" else step.record.after
    if edit.kind != "rename" and (buffer := buffers.get(path)):
        if found and not found.unsaved and not same_text(found.held, found.text):
            buffer.synced = found.data  # a stale buffer got the disk's text with the edit, so saving it loses nothing
        elif not found and edit.version is not None and same_text(buffer.text, edit.after):
            buffer.synced = b""  # the editor has made an empty file for a buffer that was left open
