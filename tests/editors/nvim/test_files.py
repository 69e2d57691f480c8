"""Buffers, the disk and other servers, with the real server at work."""

import sys

import pytest

from tests.editors.nvim.user import FIRST_MENDED, SOURCE, mend_both
from tests.support.model import Say, edit, read, shell

APPEND = shell(f'''"{sys.executable}" -c "open('calc.py', 'a').write('# by the command' + chr(10))"''')


@pytest.fixture(autouse=True)
def ask_nothing(nvim):
    nvim.lua("require('agent-lsp').setup({ settings = { approval = 'yolo' } })")


@pytest.mark.parametrize("autoread", ["autoread", "noautoread"])
def test_a_command_changes_an_open_file_then_the_model_edits_it_and_both_survive(nvim, model, project, autoread):
    nvim.command(f"set {autoread}")
    model.script(APPEND, edit("calc.py", "a - b", "a + b"))
    nvim.run("Go")
    assert nvim.text("calc.py") == (project / "calc.py").read_text() == FIRST_MENDED + "# by the command\n"


def test_a_file_that_a_command_changed_is_reloaded(nvim, model):
    model.script(APPEND)
    nvim.run("Go")
    assert nvim.text("calc.py") == SOURCE + "# by the command\n"


def test_unsaved_text_is_not_reloaded_away(nvim, model):
    model.script(APPEND)
    nvim.type(":enew<CR>")
    nvim.api.buf_set_lines(nvim.buffer("calc.py"), 0, 0, True, ["# mine"])
    nvim.run("Go")
    assert nvim.text("calc.py") == "# mine\n" + SOURCE


def test_a_command_sees_the_edit_and_the_text_that_the_user_agreed_to_save(nvim, model, project):
    nvim.command("Agent approval acceptEdits")
    nvim.type("ggO# mine<Esc>")
    model.script(Say(calls=[edit("calc.py", "a - b", "a + b"), shell("git hash-object -- calc.py > hash.txt")]))
    nvim.command("Agent ask Go")
    nvim.sees("Permission")
    assert (project / "calc.py").read_text() == SOURCE
    nvim.command("Agent allow")
    nvim.wait_until_idle()
    assert (project / "calc.py").read_text() == "# mine\n" + FIRST_MENDED


def test_one_server_sees_every_buffer_whatever_its_type(nvim, model):
    nvim.run("Start")
    nvim.type(":edit NOTES<CR>inever saved<Esc>")
    model.script(read("NOTES"))
    nvim.run("Read")
    assert "never saved" in model.results()[0]
    assert nvim.lua("return #vim.lsp.get_clients()") == 1


def test_files_keep_their_line_ends_mark_and_encoding(nvim, model, project):
    files = {
        "dos.txt": b"\xef\xbb\xbfone\r\n\xf0\x9f\x98\x80 old\r\n",
        "latin.txt": "Le café est déjà prêt, old\n".encode("latin-1"),
    }
    project.add(files)
    nvim.command("edit latin.txt")
    model.script(Say(calls=[edit(name, "old", "new") for name in files]))
    nvim.run("Go")
    for name, data in files.items():
        assert (project / name).read_bytes() == data.replace(b"old", b"new")


def test_a_read_only_buffer_is_not_forced_to_disk(nvim, model, project):
    nvim.command("set readonly")
    model.script(mend_both())
    nvim.run("Go")
    nvim.is_told("Did not save calc.py: it is read-only")
    assert (project / "calc.py").read_text() == SOURCE


def test_an_error_that_another_server_finds_in_an_edit_reaches_the_model(nvim, model):
    nvim.lua(
        """
        vim.lsp.start({ name = 'checker', cmd = function(dispatchers)
          return {
            request = function(_, _, reply) reply(nil, { capabilities = { textDocumentSync = 1 } }) end,
            notify = function(method, params)
              if method == 'textDocument/didChange' then
                local at = { line = 1, character = 4 }
                local found = { range = { start = at, ['end'] = at }, severity = 1, message = 'c is undefined' }
                vim.defer_fn(function()
                  local report = { uri = params.textDocument.uri, diagnostics = { found } }
                  dispatchers.notification('textDocument/publishDiagnostics', report)
                end, 200)
              end
            end,
            is_closing = function() return false end,
            terminate = function() end,
          }
        end })
        """
    )
    model.script(edit("calc.py", "a - b", "a + c"))
    nvim.run("Go")
    assert "c is undefined" in model.prompt()
