import pytest

from tests.editors.vscode.code_server import CodeServer, browser_profile
from tests.editors.vscode.window import Window


@pytest.fixture(scope="session")
def code_server(tmp_path_factory, closed_port):
    with CodeServer(tmp_path_factory.mktemp("vscode"), closed_port) as server:
        yield server


# Not for the session: while Playwright is open, its event loop keeps async tests from running.
@pytest.fixture(scope="module")
def profile():
    with browser_profile() as profile:
        yield profile


@pytest.fixture
def window(profile, code_server, model, project, tmp_path):
    """A window on an empty project, with the chat open. A picture of its last state is left in `tmp_path`."""
    code_server.configure(model.config())
    with Window(profile, code_server, project.root) as window:
        window.open_chat()
        yield window
        window.page.screenshot(path=tmp_path / "window.png")
