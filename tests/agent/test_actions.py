"""What is offered where, and what an action's first request holds."""

import pytest

from tests.support.editor import span, until

CODE = "x = 0\n" * 400 + "def half(a):\n    b = a\n    return b / BUG\n" + "y = 0\n" * 400
PROBLEM = {"range": span(402, 15, 402, 18), "message": "BUG is undefined\nSee the manual.", "severity": 1}
ALL = ["Document this file", "Explain this", "Write tests for this", "Refactor this"]


async def test_the_list_fits_the_place(connect, project, model):
    project.add({"a.py": CODE, "empty.py": "\n", "notes.md": "Hello.\n", ".env": "KEY=1\n", "run": "#!/bin/sh\nls\n"})
    editor = await connect()
    for name, titles in {"a.py": ALL, "run": ALL, "empty.py": [], "notes.md": [], ".env": []}.items():
        editor.open(name)
        assert list(await editor.actions(name)) == titles, name
    assert list(await editor.actions("notes.md", span(0, 0, 1))) == ["Explain this"]
    assert "Document this selection" in await editor.actions("a.py", span(400, 0, 403))
    hint = {"range": span(402), "message": "odd \u202e", "severity": 4}
    unprompted = await editor.actions("a.py", span(402), diagnostics=[hint, PROBLEM, PROBLEM], triggerKind=2)
    assert list(unprompted) == ["Fix: BUG is undefined", r"Fix: odd \u202e"]
    assert not model.requests


async def test_read_only_offers_no_edit(connect, project):
    project.add({"a.py": CODE})
    editor = await connect(approval="readOnly")
    editor.open("a.py")
    assert list(await editor.actions("a.py", diagnostics=[PROBLEM])) == ["Explain this"]


async def test_helix_s_cursor_is_no_selection(connect, project):
    project.add({"a.py": CODE})
    editor = await connect(client={"name": "helix"})
    editor.open("a.py")
    for cursor in (span(400, 0, 400, 1), span(400, 0, 400, 4), span(400, 12, 401)):
        assert "Document this file" in await editor.actions("a.py", cursor)
    assert "Document this selection" in await editor.actions("a.py", span(400, 0, 401))


@pytest.mark.parametrize("title", [*ALL[1:], "Fix: BUG is undefined"])
async def test_the_first_request_holds_the_symbol_and_its_problems(connect, project, model, title):
    project.add({"a.py": CODE, "tests/test_other.py": "import our_framework\n"})
    editor = await connect()
    editor.open("a.py")
    await editor.pick(title, "a.py", span(402, 0, 403), diagnostics=[PROBLEM])
    await until(lambda: model.requests)
    prompt = model.prompt(0)
    assert "def half(a):\n    b = a\n    return b / BUG" in prompt and "a.py:403: BUG is undefined" in prompt
    assert prompt.count("x = 0") < 100
    assert ("our_framework" in prompt) == (title == "Write tests for this")


async def test_users_own_actions(connect, project, model):
    body = "Port {{ file }}: [{{ selection }}] {{ diagnostics }}"
    project.add(
        {
            "a.py": CODE,
            ".agent-lsp/actions/port.md": f"---\ntitle: Port to Go\nlanguages: [Python]\nagent: ask\n---\n{body}",
            ".agent-lsp/actions/rusty.md": "---\nlanguages: rust\n---\nGo.",
            ".agent-lsp/actions/broken.md": "---\ntitle: Broken\n---\n{% if %}",
        }
    )
    editor = await connect()
    editor.open("a.py")
    assert list(await editor.actions("a.py")) == [*ALL, "Port to Go"]
    await editor.pick("Port to Go", "a.py", span(401, 0, 402), diagnostics=[PROBLEM])
    await until(lambda: editor.events("result"))
    assert "Port a.py: [    b = a] a.py:403: BUG is undefined" in model.prompt(0)
    assert editor.events("start")[0]["agent"] == "ask" and "broken.md:4" in editor.messages()
