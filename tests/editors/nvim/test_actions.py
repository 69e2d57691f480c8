import pytest

from tests.editors.nvim.user import FIRST_MENDED
from tests.support.model import edit


@pytest.mark.parametrize("from_menu", [False, True])
def test_document_this_file(nvim, model, project, from_menu):
    model.script("1. Subtract b from a.\n2. Triple a number.")
    if from_menu:
        nvim.type(":Agent<CR><Esc>q")
        nvim.wait(lambda: "scripted/m" in nvim.status)
        nvim.type("gra")
        nvim.pick("Document this file")
    else:
        nvim.command("Agent document")
    nvim.sees("Review")
    assert list(nvim.proposed) == [1, 12]
    nvim.type("\\A")
    nvim.sees("calc.py: applied")
    assert 'def double(a):\n    """Triple a number."""\n' in (project / "calc.py").read_text()


def test_edit_asks_for_its_instruction_and_sends_the_selection(nvim, model):
    model.script(edit("calc.py", "a - b", "a + b"))
    nvim.command("xmap ge <Plug>(agent-edit)")
    nvim.type("Vjge")
    nvim.answer("Make it add")
    nvim.sees("Review")
    assert "Make it add" in model.prompt(0)
    assert "return a - b" in model.prompt(0)
    nvim.type("\\a")
    nvim.wait(lambda: nvim.text("calc.py") == FIRST_MENDED)


def test_fix_sends_the_diagnostic_under_the_cursor(nvim, model):
    diagnostics = [{"lnum": 1, "col": 4, "message": "wrong sign"}, {"lnum": 12, "col": 4, "message": "wrong factor"}]
    nvim.lua("vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, ...)", diagnostics)
    nvim.command("Agent fix")
    nvim.is_told("no diagnostic here")
    nvim.type("j:Agent fix<CR>")
    nvim.sees("Done.")
    assert "wrong sign" in model.prompt()
    assert "wrong factor" not in model.prompt()


def test_an_action_of_the_users_own_is_a_subcommand(nvim, model, user_config):
    (user_config.parent / "actions").mkdir()
    (user_config.parent / "actions/haiku.md").write_text("---\ntitle: Haiku\n---\nWrite a haiku on this file.\n")
    nvim.command("Agent haiku")
    nvim.sees("Done.")
    assert "Write a haiku" in model.prompt()
    nvim.wait(lambda: nvim.call("getcompletion", "Agent ha", "cmdline") == ["haiku"])
    nvim.command("Agent sonnet")
    nvim.is_told("There is no subcommand `sonnet`")
