from pathlib import Path

import pytest

from tests.editors.nvim.user import SOURCE, User
from tests.support.programs import program


@pytest.fixture
def pinned_neovim():
    """For what 0.11, which may be on PATH, lacks."""
    return Path(program("nvim", "nvim=0.12.2", usable=lambda path: False))


@pytest.fixture
def nvim(project, user_config):
    """Editing calc.py. A Lua error fails the test."""
    project.add({"calc.py": SOURCE})
    with User(project.root) as nvim:
        nvim.command("set columns=160 lines=40 | edit calc.py")
        yield nvim
        assert "stack traceback" not in nvim.messages
        assert "LSP[agent-lsp]: Error" not in nvim.messages
