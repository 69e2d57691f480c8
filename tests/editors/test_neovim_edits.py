"""Edits through real Neovim's own client, with no plugin to guard against its faults."""

import ast
import random

import pytest

from tests.support.fidelity import CASES, NEW, OLD
from tests.support.model import Say, edit, read, write
from tests.support.neovim import Neovim
from tests.support.small_model import small_gguf

CHAT = """
local client, params = ...
_G.answer = nil
vim.lsp.get_client_by_id(client):request('agent/chat', params, function(fault, result) _G.answer = result or fault end)
"""
# As a user would have it who wants every byte kept, and every buffer served.
SET_UP = """
local client = ...
vim.o.fixendofline = false
vim.o.fileencodings = 'ucs-bom,utf-8,sjis,latin1'
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile' }, {
  callback = function(event) vim.lsp.buf_attach_client(event.buf, client) end,
})
"""


@pytest.fixture
def nvim(project, model):
    with Neovim(project.root, plugin=False) as nvim:
        nvim.client = nvim.start_server(init_options=model.settings() | {"approval": "acceptEdits"})
        nvim.lua(SET_UP, nvim.client)
        yield nvim


def chat(nvim, model, *steps):
    model.script(*steps)
    nvim.lua(CHAT, nvim.client, {"message": "Go."})
    result = nvim.wait(lambda: nvim.lua("return answer"))
    assert result["stopReason"] == "done"
    return result


@pytest.mark.parametrize("opened", [True, False], ids=["open", "closed"])
def test_files_keep_their_bytes_after_saving(nvim, model, project, opened):
    project.add({name: before for name, (before, _) in CASES.items()})
    for name in CASES if opened else ():
        nvim.command(f"edit {name}")
    chat(nvim, model, Say(calls=[edit(name, OLD, NEW) for name in CASES]))
    nvim.command("wall")
    assert {name: (project / name).read_bytes() for name in CASES} == {
        name: after for name, (_, after) in CASES.items()
    }


@pytest.mark.parametrize("option", ["fixendofline", "nofixendofline"])
def test_a_thousand_random_rewrites_give_no_wrong_buffer(nvim, model, project, option):
    nvim.command(f"set {option}")
    chance = random.Random(3)

    def lines():
        return chance.choices(["", "", "a", "b", "\tc = 'é🙂'", "  d", "\x0c", "a b"], k=chance.randint(1, 8))

    def rewritten(old):
        new = list(old)
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randint(0, 2)] = lines()[: chance.randint(0, 3)]
        return new if any(line.strip() for line in new) else [*new, "z"]

    files = {f"{number}.txt": [*lines(), "x"] for number in range(100)}
    for name, old in files.items():
        end = chance.choice(["\n", "\r\n"])
        project.add({name: end.join(old) + chance.choice([end, end, ""])})
        if chance.random() < 0.5:
            nvim.command(f"edit {name}")
    for _ in range(10):
        files = {name: rewritten(old) for name, old in files.items()}
        wanted = {name: "\n".join(new) + "\n" for name, new in files.items()}
        writes = [write(name, text) for name, text in wanted.items()]
        chat(nvim, model, Say(calls=[read(name) for name in files]), Say(calls=writes))
        nvim.command("silent wall")
        assert {name: (project / name).read_text() for name in files} == wanted


def test_typing_that_neovim_has_not_reported_yet_is_kept(nvim, model, project):
    project.add({"a.txt": "one\ntwo\n"})
    nvim.command("edit a.txt")
    nvim.lua("""
        local apply, typed = vim.lsp.handlers['workspace/applyEdit'], false
        vim.lsp.handlers['workspace/applyEdit'] = function(...)
          if not typed then vim.api.nvim_buf_set_lines(0, 0, 0, true, { 'mine' }) end
          typed = true
          return apply(...)
        end
    """)
    assert chat(nvim, model, edit("a.txt", "two", "three"))["changes"][0]["status"] == "applied"
    assert nvim.text("a.txt") == "mine\none\nthree\n"


def test_a_file_that_neovim_took_for_latin_1_is_edited_only_if_it_may_be_that(nvim, model, project):
    project.add(
        {"west.txt": (west := "# the “café” is open\nb = 2\n".encode("cp1252")), "east.txt": CASES["shift-jis"][0]}
    )
    nvim.command("set fileencodings=utf-8,latin1 | edit west.txt | edit east.txt")
    [change] = chat(nvim, model, Say(calls=[edit(name, "2", "3") for name in ("west.txt", "east.txt")]))["changes"]
    nvim.command("wall")
    assert change["savable"] and (project / "west.txt").read_bytes() == west.replace(b"2\n", b"3\n")
    assert "wrong encoding" in model.results()[1]


def test_new_files_have_no_extra_line(nvim, model, project):
    project.add({"empty.txt": ""})
    chat(nvim, model, Say(calls=[write("new/a.txt", "a\nb\n", "create"), write("empty.txt", "c\n")]))
    nvim.command("wall")
    assert [(project / name).read_text() for name in ("new/a.txt", "empty.txt")] == ["a\nb\n", "c\n"]


@pytest.mark.xdist_group("real-model")
def test_the_embedded_model_documents_an_unsaved_buffer(project):
    code = ["def area(width, height):", "    return width * height", "", "", "def is_even(n):", "    return n % 2 == 0"]
    project.add({"shapes.py": "saved = True\n"})
    with Neovim(project.root, plugin=False) as nvim:
        nvim.command("edit shapes.py")
        nvim.start_server(init_options={"model": f"local/{small_gguf()}", "approval": "acceptEdits"})
        nvim.api.buf_set_lines(0, 0, -1, True, code)
        nvim.lua("vim.lsp.buf.code_action()")
        nvim.pick("Document this file")
        tree = ast.parse(nvim.wait(lambda: '"""' in (text := nvim.text("shapes.py")) and text))
    for function in tree.body:
        assert ast.get_docstring(function)
        del function.body[0]
    assert ast.dump(tree) == ast.dump(ast.parse("\n".join(code)))
    assert (project / "shapes.py").read_text() == "saved = True\n"
