"""Finds the lines that a regular expression matches.

`re` is slow at skipping text, so it sees only the lines that hold a word which every match must contain.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

_parser = import_module("re._parser")  # the only way to a pattern's tree; it has no type stubs
_POSIX_CLASS = re.compile(r"\[:(alnum|alpha|blank|digit|lower|punct|space|upper|word|xdigit):\]")
_MAX_WORDS = 32


class LinePattern:
    """Raises re.error if the pattern is bad."""

    def __init__(self, pattern: str) -> None:
        if found := _POSIX_CLASS.search(pattern):
            raise re.error(rf"{found[0]} is not supported, but classes such as \w and [a-z] are")
        with warnings.catch_warnings(action="ignore"):
            self.regex = re.compile(pattern)
            tree = _parser.parse(pattern)
        self._any_case = bool(self.regex.flags & re.IGNORECASE)
        self._words = self._required(tree)
        self._bytes = [word.encode(errors="replace") for word in self._words]
        self._ascii = all(word.isascii() for word in self._words)
        if self._words and all("\n" in word for word in self._words):
            raise re.error("lines are matched one at a time, so it cannot hold a line break")

    def may_match(self, data: bytes) -> bool:
        """False rules out the text in any encoding that extends ASCII, without decoding it."""
        if not self._words or not (self._ascii or data.isascii()):
            return True
        if self._any_case:
            data = data.lower()
        return max(map(data.find, self._bytes)) >= 0

    def count(self, text: str) -> int:
        return sum(1 for _ in filter(self.regex.search, self._candidates(text)))

    def _candidates(self, text: str) -> Iterable[str]:
        haystack = text.lower() if self._any_case else text
        if not self._words or len(haystack) != len(text) or sum(map(haystack.count, self._words)) > len(text) // 200:
            return split_lines(text)
        return (text[start:end] for start, end in {span for word in self._words for span in _lines(haystack, word)})

    def _required(self, nodes: Any) -> list[str]:
        """Words of which every match holds at least one, or none if that is not known."""
        choices: list[list[str]] = []
        run = ""
        for kind, value in nodes:
            if kind is _parser.LITERAL and (value < 128 or not self._any_case or _has_no_case(chr(value))):
                run += chr(value).lower() if self._any_case else chr(value)
                continue
            choices.append([run])
            if kind is _parser.BRANCH:
                # The parser moves what all branches start with out in front of them.
                branches = [self._required([*((_parser.LITERAL, ord(c)) for c in run), *part]) for part in value[1]]
                if all(branches):
                    choices.append([word for words in branches for word in words])
            elif kind is _parser.SUBPATTERN and not value[1] & re.IGNORECASE:
                choices.append(self._required(value[3]))
            elif kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT) and value[0]:
                choices.append(self._required(value[2]))
            run = ""
        usable = [words for words in [*choices, [run]] if words and all(words) and len(words) <= _MAX_WORDS]
        return max(usable, key=lambda words: min(map(len, words)) - len(words) / 2, default=[])


def split_lines(text: str) -> list[str]:
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def _lines(text: str, word: str) -> Iterator[tuple[int, int]]:
    """Where each line that holds the word starts and ends."""
    end = -1
    while (at := text.find(word, end + 1)) >= 0:
        end = text.find("\n", at)
        end = len(text) if end < 0 else end
        yield text.rfind("\n", 0, at) + 1, end


def _has_no_case(letter: str) -> bool:
    return letter.lower() == letter.upper()
