"""Reads the user's answers."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from agent_lsp.terminal.screen import Screen, is_terminal

if TYPE_CHECKING:
    from prompt_toolkit import PromptSession

if sys.platform != "win32":
    import termios


class Interrupted(Exception):
    """Ctrl-C at a prompt. A KeyboardInterrupt would tear the event loop down."""


class Keyboard:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen

    @property
    def present(self) -> bool:
        return is_terminal(sys.stdin) and is_terminal(sys.stderr)

    def session(self, **options: Any) -> "PromptSession[str]":
        from prompt_toolkit import PromptSession
        from prompt_toolkit.output import create_output

        return PromptSession(output=create_output(sys.stderr), interrupt_exception=Interrupted, **options)

    async def line(self, prompt: str) -> str:
        """Raises Interrupted on Ctrl-C, and EOFError on Ctrl-D."""
        from prompt_toolkit.input.typeahead import clear_typeahead

        session = self.session()
        # What was typed before the question appeared is no answer to it.
        clear_typeahead(session.input)
        if sys.platform != "win32":
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        self._screen.draw([])
        typed = await session.prompt_async([("bold", prompt)], handle_sigint=False, set_exception_handler=False)
        return typed.strip()

    async def choose(self, prompt: str, words: list[str]) -> str:
        """One of the words, each of which starts with another letter."""
        menu = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
        while True:
            typed = (await self.line(f"{prompt} {menu}: ")).lower()
            if typed and (chosen := next((word for word in words if word.startswith(typed)), None)):
                return chosen
            self._screen.remark("Type one of the letters, then Enter. Ctrl-C stops the run.")

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Keeps typing from being echoed into what is being drawn. A Windows console echoes only while it is read."""
        if sys.platform != "win32" and self.present and self._screen.live:
            usual = termios.tcgetattr(sys.stdin)
            termios.tcsetattr(sys.stdin, termios.TCSANOW, [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]])
            try:
                yield
            finally:
                with suppress(termios.error):  # the terminal has been closed
                    termios.tcsetattr(sys.stdin, termios.TCSANOW, usual)
        else:
            yield
