"""Questions, permissions and reviews at the keyboard."""

import sys

from agent_lsp.editor import Answer, Question, Review, Verdict
from agent_lsp.terminal.diffs import show_diff
from agent_lsp.terminal.keyboard import Keyboard
from agent_lsp.terminal.screen import Screen
from agent_lsp.tools.output import one_line, visible

_COMMENT = "What should it do instead? "
_WHOLE = {
    "y": "apply everything",
    "n": "reject everything",
    "p": "pick change by change",
    "c": "reject everything, and tell the model what to do instead",
    "l": "leave it for later",
}
_HUNK = {
    "y": "apply this change",
    "n": "reject this change",
    "c": "reject this change, and tell the model what to do instead",
    "a": "apply this change and all the rest",
    "d": "reject this change and all the rest",
}


async def ask(screen: Screen, keyboard: Keyboard, question: Question) -> Answer:
    screen.remark(visible(question.question), "yellow")
    if question.kind == "permission":
        return await _permission(screen, keyboard, question)
    numbered = {str(number): option for number, option in enumerate(question.options, 1)}
    for number, option in numbered.items():
        screen.remark(f"  {number}. {one_line(option, 200)}", "")
    typed = await keyboard.line("A number, or your own answer: " if numbered else "Your answer: ")
    return Answer(answer=numbered.get(typed, typed) or None)


async def _permission(screen: Screen, keyboard: Keyboard, question: Question) -> Answer:
    always = {"a": "always"} if "always" in question.options else {}
    choices = {"y": "yes, once", **always, "n": "no", "c": "no, with a comment"}
    letter = await keyboard.choose("Allow?", choices)
    comment = await keyboard.line(_COMMENT) if letter == "c" else None
    return Answer(answer={"y": "once", "a": "always"}.get(letter, "deny"), comment=comment or None)


async def review(screen: Screen, keyboard: Keyboard, shown: Review) -> Verdict | None:
    ids = [hunk.id for file in shown.files for hunk in file.hunks]
    for file in shown.files:
        show_diff(screen, sys.stderr, file)
        if any(hunk.conflict for hunk in file.hunks):
            screen.remark(f"{file.path} has changed since. Where both changed a line, your text stays.", "yellow")
    several = len(ids) > 1
    choices = {letter: meaning for letter, meaning in _WHOLE.items() if several or letter != "p"}
    letter = await keyboard.choose(f"Apply these {len(ids)} changes?" if several else "Apply this change?", choices)
    if letter == "p":
        return await _pick(screen, keyboard, shown)
    comment = await keyboard.line(_COMMENT) if letter == "c" else None
    return None if letter == "l" else Verdict(accepted=ids if letter == "y" else [], comment=comment or None)


async def _pick(screen: Screen, keyboard: Keyboard, shown: Review) -> Verdict:
    hunks = [(file, hunk) for file in shown.files for hunk in file.hunks]
    accepted, comments = [], []
    for at, (file, hunk) in enumerate(hunks):
        screen.remark("")
        show_diff(screen, sys.stderr, file, [hunk])
        letter = await keyboard.choose(f"({at + 1}/{len(hunks)}) Apply this change?", _HUNK)
        if letter == "c" and (comment := await keyboard.line(_COMMENT)):
            comments.append(f"{file.path}:{hunk.line + 1}: {comment}")
        accepted += [hunk.id] if letter == "y" else [later.id for _, later in hunks[at:]] if letter == "a" else []
        if letter in "ad":
            break
    return Verdict(accepted=accepted, comment="\n".join(comments) or None)
