"""Split a reply that starts with <think> into thinking and text, as it streams."""

from collections.abc import Callable

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """`feed` and `close` return the text to pass on. Whitespace next to the tags is dropped."""

    def __init__(self, on_thinking: Callable[[str], None]) -> None:
        self._on_thinking = on_thinking
        self._state: Callable[[str], str] = self._at_start
        self._blank: list[str] = []  # whitespace that is dropped if a tag comes next
        self._held = ""  # what may be the start of a tag
        self._has_thought = False

    def feed(self, piece: str) -> str:
        return self._state(piece)

    def close(self) -> str:
        if self._state == self._at_start:
            return "".join(self._blank) + self._held
        if self._state == self._inside:
            self._think(self._held)
        return ""

    def _at_start(self, piece: str) -> str:
        text = self._held + piece
        self._held = text.lstrip()
        self._blank.append(text[: len(text) - len(self._held)])
        if self._held.startswith(_OPEN):
            text, self._held, self._state = self._held[len(_OPEN) :], "", self._inside
            return self._inside(text)
        if _OPEN.startswith(self._held):
            return ""
        self._state = str
        return "".join(self._blank) + self._held

    def _inside(self, piece: str) -> str:
        thought, closed, text = (self._held + piece).partition(_CLOSE)
        if closed:
            self._think(thought)
            self._state = self._after
            return self._after(text)
        tag = thought.rfind("<", -len(_CLOSE))
        self._held = thought[tag:] if tag >= 0 and _CLOSE.startswith(thought[tag:]) else ""
        self._think(thought.removesuffix(self._held))
        return ""

    def _think(self, piece: str) -> None:
        if visible := piece.rstrip():
            self._on_thinking("".join(self._blank) + visible if self._has_thought else visible.lstrip())
            self._has_thought = True
            self._blank.clear()
        self._blank.append(piece[len(visible) :])

    def _after(self, piece: str) -> str:
        if text := piece.lstrip():
            self._state = str
        return text
