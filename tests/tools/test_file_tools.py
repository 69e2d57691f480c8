import os
import re

import pytest

from tests.support.model import KEY, Say, call, edit, read, shell, write

TEXT = "".join(f"v{n} = {n}\n" for n in range(30))


async def test_bad_writes_are_refused_with_their_cause_and_never_reach_the_file(play, model, project):
    project.add({"a.py": TEXT, "b.py": TEXT, "logo.png": b"\x89PNG\0\0\xff\0"})
    refused = {
        "exists already": write("a.py", "x\n", "create"),
        "not seen all": write("b.py", "x\n"),
        "is empty": write("a.py", ""),
        "`content` is missing": call("write_file", operation_type="update", file_path="a.py"),
        "left out": write("a.py", "v0 = 1\n# ... rest of the file unchanged ...\n"),
        "N| prefixes": write("a.py", "1|v0 = 1\n2|v1 = 1\n"),
        "use operation_type partial": write("a.py", "x\n", start_line=3, end_line=3),
        "needs start_line": write("a.py", "x\n", "partial"),
        "has 30 lines": write("a.py", "x\n", "partial", start_line=29, end_line=31),
        "does not exist": write("none.py", "x\n"),
        "binary": edit("logo.png", "PNG", "GIF"),
        "a.py is a file": write("a.py/under.py", "x\n", "create"),
        "b.py is a file": call("move_file", file_path="a.py", new_path="b.py/a.py"),
        "Delete it first": call("move_file", file_path="a.py", new_path="b.py"),
        "none was made": call(
            "edit_file", file_path="a.py", edits=[{"old_text": o, "new_text": "x"} for o in ("v7 = 7", "nil")]
        ),
        "JSON": ("write_file", '{"operation_type": "update", "file_path": "a.py", "content": "v0'),
    }
    looks = Say(calls=[read("a.py"), read("b.py", end_line=29)])
    editor = await play(looks, Say(calls=list(refused.values())), approval="yolo")
    for cause, result in zip(refused, model.results()[2:], strict=True):
        assert result.startswith("Error") and cause in result
    assert not editor.sent("workspace/applyEdit")


async def test_a_file_read_in_parts_counts_as_seen_but_not_one_read_in_the_same_reply(play, model, project):
    project.add({"a.py": TEXT})
    at_once = Say(calls=[read("a.py", end_line=20), read("a.py", start_line=15), write("a.py", "early = 1\n")])
    editor = await play(at_once, write("a.py", "late = 1\n"))
    assert model.results()[2].startswith("Error") and editor.text("a.py") == "late = 1\n"


async def test_partial_writes(play, project):
    cases = {
        "keeps-break": ("1\n2\n3\n", "two", 2, 2, "1\ntwo\n3\n"),
        "last-line": ("1\n2\n", "two", 2, 2, "1\ntwo\n"),
        "no-final-break": ("1\n2", "two", 2, 2, "1\ntwo"),
        "deletes": ("1\n2\n3\n", "", 2, 3, "1\n"),
        "inserts": ("1\n2\n", "new\n", 2, 1, "1\nnew\n2\n"),
        "appends": ("1\n", "new\n", 2, 1, "1\nnew\n"),
    }
    project.add({name: case[0] for name, case in cases.items()})
    writes = [write(name, c[1], "partial", start_line=c[2], end_line=c[3]) for name, c in cases.items()]
    editor = await play(Say(calls=[read(name) for name in cases]), Say(calls=writes))
    assert {name: editor.text(name) for name in cases} == {name: case[4] for name, case in cases.items()}


async def test_partial_writes_of_one_reply_hit_their_own_lines_among_like_ones(play, project):
    project.add({"a.txt": "x\n" * 6})
    writes = [write("a.txt", text, "partial", start_line=n, end_line=n) for n, text in ((1, ""), (2, ""), (5, "five"))]
    assert (await play(read("a.txt"), Say(calls=writes))).text("a.txt") == "x\nx\nfive\nx\n"


async def test_pending_files_and_folders_cannot_share_a_name(play, model):
    await play(Say(calls=[write(name, "x\n", "create") for name in ("f", "f/a", "d/a", "d")]))
    assert [result.startswith("Error") for result in model.results()] == [False, True, False, True]


async def test_reads_are_capped_say_how_to_go_on_and_refuse_what_is_no_file(play, model, project):
    project.add({"long.txt": "x\n" * 5000, "wide.txt": ("y" * 999 + "\n") * 500, "one.txt": "z" * 10**6, "sub/a": ""})
    os.mkfifo(project / "pipe")
    with (project / "huge").open("wb") as huge:
        huge.truncate(10**10)
    await play(Say(calls=[read(name) for name in ("long.txt", "wide.txt", "one.txt", "pipe", "huge", "sub")]))
    long, wide, one, pipe, huge, folder = model.results()
    assert (
        "start_line=2001" in long and re.search(r"start_line=\d\d\.", wide) and "too long" in one and len(one) < 60_000
    )
    assert "a pipe" in pipe and "limit of 50 MB" in huge and folder == "a"


async def test_nothing_outside_is_in_reach_but_readable_folders_and_those_only_for_reading(play, model, project, home):
    (home / "lib").mkdir()
    (home / "lib/code.py").write_text("library\n")
    (home / "private.txt").write_text("private words\n")
    (project / "link").symlink_to(home)
    calls = [read(str(home / "lib/code.py")), edit(str(home / "lib/code.py"), "library", "x")]
    calls += [read(path) for path in ("link/private.txt", f"../{home.name}/private.txt", "~/private.txt", "a\0b")]
    editor = await play(Say(calls=calls), readableFolders=["~/lib"])
    assert [result.startswith("Error") for result in model.results()] == [False, *[True] * 5]
    await editor.chat(context=[{"uri": (project / "link/private.txt").as_uri()}])
    assert "private words" not in model.prompt(1) + model.prompt(2)


async def test_with_the_home_folder_as_workspace_only_open_files_are_in_reach(connect, model, home):
    for name in ("open.txt", "diary.txt"):
        (home / name).write_text(f"words of {name}\n")
    model.script(Say(calls=[read("open.txt"), read("diary.txt")]))
    editor = await connect(client={"folders": [home]})
    editor.open(home / "open.txt")
    await editor.chat()
    assert "words of open.txt" in model.prompt() and "words of diary" not in model.prompt()
    assert "diary.txt" not in model.prompt(0)


@pytest.mark.parametrize("approval", ["default", "yolo"])
async def test_no_way_leads_to_a_secret_without_a_yes(connect, model, project, approval):
    project.add({".env": "TOKEN=hush\n", ".env.example": "TOKEN=sample\n"})
    for name in ("notes.txt", "AGENTS.md"):
        (project / name).symlink_to(".env")
    move = call("move_file", file_path=".env", new_path="plain.txt")
    model.script(Say(calls=[read(".env"), read("notes.txt"), edit(".env", "TOKEN=x", "y"), move, read(".env.example")]))
    editor = await connect(approval=approval)
    editor.on_ask = lambda question: {"answer": "deny"}
    await editor.chat(context=[{"uri": (project / "notes.txt").as_uri()}])
    assert "hush" not in model.prompt() and "sample" in model.prompt()
    editor.on_ask = lambda question: {"answer": "once"}
    model.script(read(".env"), read("notes.txt"))
    await editor.chat()
    assert model.prompt().count("hush") == 2 and len(editor.sent("agent/ask")) == 6


async def test_a_key_is_hidden_wherever_it_stands_and_never_overwritten_by_its_mask(connect, model, project):
    project.add({"a.py": f"key = '{KEY}'\nx = 1\n", "AGENTS.md": f"Use {KEY}."})
    model.script(lambda request: write("a.py", re.search(r"key = .*", model.prompt())[0] + "\nx = 2\n"))
    editor = await connect(approval="yolo")
    await editor.chat(f"Is {KEY} right?", context=[{"uri": (project / "a.py").as_uri()}])
    assert KEY not in model.prompt() + str(editor.received) and "not shown" in model.results()[0]
    assert KEY in editor.text("a.py")


async def test_files_that_run_by_themselves_are_reviewed_even_in_yolo(connect, model, project):
    project.add({"tasks.json": "{}\n"})
    names = [".git/hooks/pre-commit", ".nvim.lua", "sub/.VSCode/settings.json", "plain.txt"]
    move = call("move_file", file_path="tasks.json", new_path=".vscode/tasks.json")
    model.script(Say(calls=[*(write(name, "x\n", "create") for name in names), move]))
    editor = await connect(approval="yolo")
    editor.on_review = lambda review: {"accepted": []}
    await editor.chat()
    assert [editor.text(name) for name in [*names, ".vscode/tasks.json"]] == [None, None, None, "x\n", None]


async def test_each_call_passes_its_stages_and_ends_once_in_order(play, project):
    project.add({"a.py": "x = 1\n"})
    editor = await play(Say(calls=[read("a.py"), call("no_tool"), shell("true"), read("a.py")]))
    stages = {}
    for event in editor.sent("agent/event"):
        if event["type"] in ("tool_use", "tool_result"):
            stages.setdefault(event["id"], []).append(event["status"])
    reading = ["validating", "scheduled", "executing", "success"]
    asking = ["validating", "scheduled", "awaiting_approval", "executing", "success"]
    assert list(stages.values()) == [reading, ["validating", "error"], asking, reading]
    assert [event["id"] for event in editor.events("tool_result")] == list(stages)


async def test_a_model_that_repeats_itself_is_told_and_then_stopped(connect, model):
    model.script(*[read("none.py")] * 9)
    result = await (await connect()).chat()
    assert (result["stopReason"], result["turns"]) == ("error", 5) and "repeating" in model.prompt()


async def test_a_change_of_approval_holds_at_once(connect, model, project):
    editor = await connect(approval="yolo")

    def lock():
        return editor.request("agent/configure", sessionId=editor.events("start")[0]["sessionId"], approval="readOnly")

    model.script(
        "Ready.", Say(calls=[shell("touch ran"), write("a", "a", "create")], first=editor.from_model_thread(lock))
    )
    await editor.chat(sessionId=(await editor.chat())["sessionId"])
    assert all("read-only" in result for result in model.results()) and not os.listdir(project.root)
