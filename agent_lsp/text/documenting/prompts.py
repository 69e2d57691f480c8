"""What a model is asked. It sees the code and writes only the words."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_lsp.text.documenting.style import Style
from agent_lsp.text.documenting.symbols import Symbol
from agent_lsp.text.languages import Language

_MAX_LINE = 400  # characters of a line that are shown
_MIN_LINES = 3  # of a symbol that are shown, whatever the room

_SYSTEM = """\
You write documentation for source code. Each symbol to document is marked in the code with a number, as in [#1]. \
Reply with one entry for each mark, in order, and nothing else:

1: {example}
{tags}
Say what a caller needs and the name does not tell, and only what the code shows. {voice} Add a second line only \
for what would surprise a caller. Write plain text, in the human language of the code's comments: no code, no comment \
markers, no quotes around it."""
_TAGS = """\
@param NAME What it is.
@return What comes back.
@throws TYPE When.

Give only the @ lines that apply."""


class Voice(NamedTuple):
    rule: str
    example: str


def _voice(language: Language) -> Voice:
    if language.name == "python":
        return Voice(
            "Start a function's with an imperative verb.", "Return the area of a circle with the given radius."
        )
    if language.name == "go":
        return Voice("Start with the symbol's name.", "Area returns the area of a circle with the given radius.")
    return Voice("Start a function's with a third-person verb.", "Returns the area of a circle with the given radius.")


def system_prompt(language: Language, style: Style) -> str:
    tags = f"{_TAGS} " if style.tags else ""
    return _SYSTEM.format(example="A one-sentence summary.", tags=tags, voice=_voice(language).rule).replace(
        " \n", "\n"
    )


def marked_code(name: str, lines: list[str], symbols: Sequence[Symbol], room: int) -> str:
    """The symbols, numbered from 1, in about `room` characters: within the whole file, if that is not much more."""
    shown = _lines_to_show(lines, symbols, room)
    excerpt, whole = sum(len(lines[at]) + 1 for at in shown), sum(map(len, lines)) + len(lines)
    if whole <= min(room, 2 * excerpt + 8_000):
        shown = list(range(len(lines)))
    marks: dict[int, str] = {}
    for number, symbol in enumerate(symbols, 1):
        at = symbol.line
        marks[at] = marks.get(at, "") + f" [#{number}]"
    text, previous = [f"{name}:"], -1
    for at in shown:
        if any(lines[between].strip() for between in range(previous + 1, at)):
            text.append("...")
        text.append(lines[at][:_MAX_LINE] + marks.get(at, ""))
        previous = at
    return "\n".join(text)


def _lines_to_show(lines: list[str], symbols: Sequence[Symbol], room: int) -> list[int]:
    """Each symbol's first lines: as many as fit."""
    most = max(len(symbol.lines) for symbol in symbols)
    while True:
        shown = {at for symbol in symbols for at in (*symbol.owners, symbol.line, *symbol.lines[:most])}
        if most <= _MIN_LINES or sum(min(len(lines[at]), _MAX_LINE) + 1 for at in shown) <= room:
            return sorted(shown)
        most = most * 2 // 3


SMALL_SYSTEM = "You write one-sentence documentation for code."


def small_examples(language: Language) -> list[tuple[str, str]]:
    """Questions and answers that show a small model what to do. They start every request, so they are read once."""
    code = "def area(radius):\n    return math.pi * radius * radius"
    if language.name != "python":
        code = "function area(radius) {\n  return PI * radius * radius;\n}"
    name = "Area" if language.name == "go" else "area"
    return [
        (
            _small_question(code.replace("def area", f"def {name}").replace("n area", f"n {name}"), name),
            _voice(language).example,
        )
    ]


def small_question(lines: list[str], symbol: Symbol, room: int) -> str:
    code = "\n".join(lines[at][:_MAX_LINE] for at in _lines_to_show(lines, [symbol], room))
    return _small_question(code, symbol.name)


def _small_question(code: str, name: str) -> str:
    return f"```\n{code}\n```\nDescribe `{name}` in one sentence."
