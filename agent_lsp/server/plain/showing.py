"""Shows the user a text that is too long for a message."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from lsprotocol import types as lsp

from agent_lsp.server.connection import Connection
from agent_lsp.user_files import cache_folder
from agent_lsp.wire import new_id

_SHOWING_TIME = 1


def shown_folder() -> Path:
    return cache_folder().resolve() / "shown"


@asynccontextmanager
async def shown_file(connection: Connection, name: str, text: str | None) -> AsyncIterator[Path | None]:
    """The file lasts as long as the context. Each has a new path, as few editors reload a changed file."""
    if text is None:
        yield None
        return
    path = shown_folder() / new_id() / name
    path.parent.mkdir(parents=True)
    path.write_text(text, "utf-8", newline="")
    showing = asyncio.create_task(
        connection.try_request(lsp.WINDOW_SHOW_DOCUMENT, {"uri": path.as_uri(), "takeFocus": False})
    )
    try:
        await asyncio.wait([showing], timeout=_SHOWING_TIME)  # a prompt would keep it from being drawn
        yield path
    finally:
        showing.cancel()
        shutil.rmtree(path.parent, ignore_errors=True)
