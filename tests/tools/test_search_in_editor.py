"""Search, the tree and file mentions, through the language server."""

import psutil

from tests.support.processes import eventually, is_running


def search(**arguments):
    return ("search_files", arguments)


async def test_search_sees_unsaved_buffers_and_no_secret_or_ignored_one(project, model, connect, home):
    project.add({"a.py": "needle saved\n", ".env": "", ".gitignore": "out\n", "out/b.py": ""})
    model.script(search(pattern="needle"), search(pattern="needle", path="out"))
    editor = await connect()
    for name in ("a.py", "never_saved.py", ".env", "out/b.py", home / "outside.py"):
        editor.open(name, "\r\nneedle typed\r\n")
    await editor.chat()
    assert model.results() == ["a.py:2:needle typed\nnever_saved.py:2:needle typed", "out/b.py:2:needle typed"]


async def test_the_server_answers_during_a_slow_search_and_cancel_ends_it(project, model, connect):
    project.add({"a.py": "a" * 60 + "!\n"})
    model.script(search(pattern="(a+)+$"))
    editor = await connect()
    chat = editor.chat()
    server = psutil.Process(editor.process.pid)
    worker, *_ = await eventually(lambda: [child for child in server.children() if child.cpu_times().user > 0.3])
    assert (await editor.request("agent/files", query="a"))["files"] and not chat.done()
    await editor.request("agent/cancel", sessionId=editor.sent("agent/event")[0]["sessionId"])
    assert (await chat)["stopReason"] == "cancelled"
    await eventually(lambda: not is_running(worker.pid))


async def test_a_later_message_brings_news_of_files_and_leaves_the_tree_alone(project, model, connect):
    project.add({"src/a.py": ""})
    editor = await connect()
    first = await editor.chat()
    project.add({"src/b.py": ""})
    await editor.chat(sessionId=first["sessionId"])
    assert "src/: a.py" in model.prompt(0) and model.prompt(1).startswith(model.prompt(0))
    assert "Files added: src/b.py" in model.prompt(1)


async def test_a_file_that_the_user_has_just_made_can_be_mentioned(project, connect):
    project.add({"src/orders.py": ""})
    editor = await connect()
    assert (await editor.request("agent/files", query="bill"))["files"] == []
    project.add({"src/my billing.py": ""})
    found = await editor.request("agent/files", query="bill")
    assert found["files"] == [{"uri": (project / "src/my billing.py").as_uri(), "path": "src/my billing.py"}]
