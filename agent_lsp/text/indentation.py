"""Carry a model's indentation over to a file that is indented differently."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

SPACES = " \t\f\r\xa0\u2009\u202f\u3000"

_OPENS_BLOCK = re.compile(r".*([:{(\[]|\b(do|then))|<(?!br|hr|img|input|link|meta)\w[^<>]*(?<!/)>")
_PROSE = ("#", "*", "//", "/*", "--", '"""', "'''")
_CLOSES_BLOCK = re.compile(r"[)\]}]|</|(end|fi|done|esac|else|elif|except|finally)\b|#(if|else|endif)|\"\"\"|'''|`")
# Many styles write these level with the line that opens their block.
_MAY_STAY_LEVEL = re.compile(r"(case|default|public|private|protected|when)\b|- ")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(SPACES))]


def _width(indent: str, tab: int = 4) -> int:
    return len(indent.expandtabs(tab))


def unit_of(*stretches: Sequence[str]) -> str | None:
    """One level of indentation, as these runs of lines have it."""
    steps: Counter[str] = Counter()
    for lines in stretches:
        indents = [indent_of(line) for line in lines if line.strip()]
        steps["\t"] += sum(indent.startswith("\t") for indent in indents)
        steps.update(" " * abs(len(b) - len(a)) for a, b in pairwise(indents) if "\t" not in a + b)
    return max((unit for unit in ("\t", "    ", "  ", "   ") if steps[unit]), key=steps.__getitem__, default=None)


class Reindenter:
    """Learns from pairs of the model's indentation and the file's, of the same lines."""

    def __init__(self, pairs: Iterable[tuple[str, str]], model_unit: str | None, file_unit: str | None) -> None:
        self._known = dict(reversed(list(pairs)))
        if any(real.startswith("\t") for real in self._known.values()):
            file_unit = "\t"
        elif file_unit == "\t" and any(self._known.values()):
            file_unit = None
        self._file_unit = file_unit or (model_unit if model_unit != "\t" else None) or "    "
        self._step = _width(model_unit or self._file_unit)
        self._agrees = all(quoted == real for quoted, real in self._known.items())

    def fit(self, indent: str, neighbour: tuple[str, str] | None) -> str:
        """`neighbour` is the pair of the nearest quoted line, which settles it if the pairs disagree."""
        if neighbour and neighbour[0] == indent:
            return neighbour[1]
        if self._agrees:
            return indent
        if indent not in self._known:
            self._known[indent] = self._derive(_width(indent))
        return self._known[indent]

    def _derive(self, width: int) -> str:
        base = min(self._known, key=lambda known: ((width - _width(known)) % self._step, abs(width - _width(known))))
        real, unit = self._known[base], self._file_unit
        levels, alignment = divmod(width - _width(base), self._step)
        if alignment and unit != "\t":  # lined up with something above, so the distance counts and not the levels
            return " " * (_width(real) + width - _width(base))
        return (real + unit * levels if levels >= 0 else real[: levels * len(unit)]) + " " * alignment


def assumed_indent(quoted: str, real: str, new_lines: Sequence[str], next_in_file: str) -> str:
    """The indentation that a model had in mind for the one line that it quoted with too little.

    Its further lines either go on from the quote, or already stand where they belong in the file. The first of them
    tells which. Where both readings make sense, the text is taken as it is written.
    """
    later = next((at for at, line in enumerate(new_lines) if at and line.strip()), None)
    if later is None or not new_lines[0].strip():
        return quoted if later is None else real
    second, indent = new_lines[later].strip(), indent_of(new_lines[later])
    depth, first_depth, real_depth = _width(indent), _width(indent_of(new_lines[0])), _width(real)
    as_written = real.expandtabs(4) if indent.startswith(" ") else real
    first = new_lines[0].strip()
    if not first.startswith(_PROSE) and (_OPENS_BLOCK.fullmatch(first) or first.count("(") > first.count(")")):
        level_on_purpose = depth == real_depth and (_CLOSES_BLOCK.match(second) or _MAY_STAY_LEVEL.match(second))
        return as_written if depth > real_depth or level_on_purpose else quoted
    if depth != first_depth or _CLOSES_BLOCK.match(second):
        return as_written
    starts_next_block = later > 1 and not indent and not indent_of(next_in_file)
    return as_written if starts_next_block else quoted
