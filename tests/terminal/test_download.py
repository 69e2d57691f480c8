"""When the command line downloads the embedded model, from a hub on loopback."""

# ruff: noqa: F401, F811 - the imports are fixtures
from tests.providers.embedded.conftest import tiny_gguf
from tests.providers.embedded.test_download import hub


def test_doctor_downloads_nothing(cli, hub):
    checked = cli("doctor", "--model", "local/default")
    assert checked.returncode == 0 and "not downloaded yet" in checked.stdout
    assert not hub.downloads


def test_a_download_is_asked_for_at_a_terminal(terminal, hub):
    terminal.start("agent-lsp chat -m local/default Hi.; agent-lsp chat -m local/default Hi.")
    terminal.answer("Go ahead?", "n")
    assert "was not downloaded" in terminal.wait("Go ahead?", count=2)
    assert not hub.downloads
    terminal.answer("Go ahead?", "y", count=2)
    terminal.wait("exit ")
    assert hub.downloads


def test_a_script_downloads_without_asking(cli, hub):
    assert "(2 MB)" in cli("chat", "-m", "local/default", "Hi.").stderr
    assert hub.downloads
