"""A run's course: what it counts, where it can be stopped or steered, and what it keeps to itself."""

import asyncio
import json

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.support.editor import never, until
from tests.support.model import KEY, Say, edit, read, refuse, shell

OVERFLOW = "context_length_exceeded"


def kinds(editor):
    return [event["type"] for event in editor.sent("agent/event")]


def is_summary(request):
    return "tools" not in request


async def test_no_key_reaches_an_event_a_model_or_the_store(connect, model, project, home):
    given, header = "given-0123456789", "header-0123456789"
    halves = f"printf {KEY[:9]}; sleep 0.3; echo {KEY[9:]}"
    model.script(Say(f"It is {KEY}.", [shell(halves), shell(f"echo {given} {header}")], thinking=KEY, piece=1))
    server = {"url": f"{model.origin}/mcp", "headers": {"Authorization": f"Bearer {header}"}}
    model.routes["/mcp"] = refuse(401, header)
    editor = await connect(approval="yolo", mcpServers={"wiki": server})
    await editor.request("agent/setKey", provider="openai", key=given)
    await editor.chat(f"Use {given}.", history=[{"role": "user", "content": KEY}], variables={"token": KEY})
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()).decode(errors="replace")
    streams = [editor.streamed(kind) for kind in ("text", "thinking", "tool_output")]
    everything = json.dumps([editor.received, model.requests, streams]) + stored
    assert [key for key in (KEY, given, header) if key in everything] == []
    assert editor.events("message")[0]["content"] == "It is [key hidden]."


async def test_a_key_in_place_of_its_variable_is_refused_unshown(connect):
    editor = await connect(provider={"apiKeyEnv": "sk-pasted-0123456789"})
    assert "apiKeyEnv" in (await editor.chat())["error"]["message"]
    assert "sk-pasted" not in json.dumps(editor.received)


async def test_a_run_that_fails_at_once_keeps_its_seed_and_not_its_unknown_model(connect, model):
    made = {"id": "a", "type": "function", "function": {"name": "read_file", "arguments": '{"file_path": "x"}'}}
    history = [
        {"role": "user", "content": "Book Rome."},
        {"role": "assistant", "content": None, "toolCalls": [made]},
        {"role": "tool", "content": "Friday", "toolCallId": "a"},
    ]
    editor = await connect()
    failed = await editor.chat("When?", history=history, model="nobody/m")
    assert failed["error"]["kind"] == "settings"
    assert (await editor.chat("Again.", sessionId=failed["sessionId"]))["stopReason"] == "done"
    assert model.prompt().endswith("Book Rome.\n\nFriday\nWhen?\nAgain.")


async def test_a_steer_or_a_cancel_straight_after_its_chat_finds_the_run(connect, model):
    editor = await connect()
    session = (await editor.chat())["sessionId"]
    await asyncio.gather(
        editor.chat(sessionId=session), editor.request("agent/steer", sessionId=session, message="Tabs.")
    )
    assert model.prompt().endswith("Tabs.")
    model.script(Say(stall=True))
    result, _ = await asyncio.gather(editor.chat(sessionId=session), editor.request("agent/cancel", sessionId=session))
    assert result["stopReason"] == "cancelled"


@pytest.mark.parametrize(
    ("step", "sign", "withdrawn"),
    [
        (shell("touch ran"), lambda editor: editor.sent("agent/ask"), ["agent/ask"]),
        (edit("a.txt", "a", "b"), lambda editor: editor.sent("agent/review"), ["agent/review"]),
        (refuse(429, "Slow down", headers={"Retry-After": 100}), lambda editor: editor.events("progress"), []),
    ],
)
async def test_a_cancel_ends_any_wait_and_the_session_goes_on(connect, model, project, step, sign, withdrawn):
    project.add({"a.txt": "a\n"})
    model.script(step)
    editor = await connect()
    editor.on_ask = editor.on_review = never
    run = editor.chat()
    await until(lambda: sign(editor))
    session = editor.events("start")[0]["sessionId"]
    await editor.request("agent/cancel", sessionId=session)
    assert (await run)["stopReason"] == "cancelled" and kinds(editor)[-1] == "result"
    await until(lambda: editor.sent("withdrawn") == withdrawn)
    editor.on_review = lambda review: None
    assert (await editor.chat(sessionId=session))["stopReason"] == "done"
    assert editor.text("a.txt") == "a\n" and not (project / "ran").exists()


async def test_read_only_holds_for_a_command_that_is_being_asked_for(connect, model, project):
    async def allow_too_late(question):
        await editor.request("agent/configure", sessionId=question["sessionId"], approval="readOnly")
        return {"answer": "once"}

    model.script(shell("touch ran"))
    editor = await connect()
    editor.on_ask = allow_too_late
    await editor.chat()
    assert "read-only" in model.results()[0] and not (project / "ran").exists()


def talk(model, summary):
    """A model whose replies are long and cannot be pruned."""

    def step(request):
        model.script(step)
        return (
            summary() if is_summary(request) else Say("word " * 1200, [read(f"{len(model.requests)}.txt")], piece=999)
        )

    model.script(step)


@pytest.mark.parametrize("summary", [lambda: refuse(400, "No."), lambda: "", lambda: Say("long " * 9000, piece=9999)])
async def test_a_summary_that_fails_does_not_end_the_run(connect, model, summary):
    talk(model, summary)
    editor = await connect(provider={"contextWindow": 8000}, maxTurns=15)
    result = await editor.chat("Find the heron.")
    assert (result["stopReason"], result["turns"]) == ("maxTurns", 15)
    assert any(map(is_summary, model.requests)) and "Find the heron." in model.prompt()
    assert max(len(json.dumps(request)) for request in model.requests) < 32_000


async def test_summaries_count_against_the_turn_limit_and_in_the_sessions_usage(connect, model):
    talk(model, lambda: "Summary.")
    for limit in range(4, 8):
        before, editor = len(model.requests), await connect(provider={"contextWindow": 8000}, maxTurns=limit)
        result = await editor.chat()
        assert result["turns"] == len(model.requests) - before == limit
    status = await (await connect()).request("agent/status", sessionId=result["sessionId"])
    assert any(map(is_summary, model.requests[before:])) and status["usage"]["outputTokens"] == 70


async def test_a_steer_during_a_summary_is_in_the_next_request(connect, model):
    def steer():
        return editor.request("agent/steer", sessionId=editor.events("start")[0]["sessionId"], message="Tabs.")

    talk(model, lambda: Say("Summary.", first=editor.from_model_thread(steer)))
    editor = await connect(provider={"contextWindow": 8000}, maxTurns=9)
    await editor.chat()
    assert model.prompt(list(map(is_summary, model.requests)).index(True) + 1).endswith("Tabs.")


async def test_many_reads_and_long_rules_fit_a_small_window(play, model, project):
    project.add({"AGENTS.md": "Be kind.\n" * 4000} | {f"{n}.txt": f"Text of {n}.\n" * 3000 for n in range(8)})
    await play(Say(calls=[read(f"{n}.txt") for n in range(8)]), provider={"contextWindow": 8000})
    assert [f"Text of {n}." in result for n, result in enumerate(model.results())] == [True] * 8
    assert len(model.requests) == 2 and len(json.dumps(model.requests[1])) < 32_000


async def test_an_attachment_that_overflows_is_cut_and_the_user_is_told(connect, model, project):
    project.add({"a.txt": "Some words.\n" * 9000})
    model.script(refuse(400, "The maximum context length is 8000 tokens.", OVERFLOW))
    editor = await connect()
    result = await editor.chat("Sum it up.", context=[{"uri": editor.open("a.txt")}])
    assert result["stopReason"] == "done" and len(model.prompt()) < 5000 and model.prompt().endswith("Sum it up.")
    assert "only their start" in editor.streamed("notice") and "discard" not in kinds(editor)


async def test_one_early_overflow_does_not_cripple_the_session(play, model, project):
    project.add({"a.txt": "Some words.\n" * 200, "b.txt": "More words.\n" * 200 + "The end.\n"})
    overflow = refuse(400, "The maximum context length is 128000 tokens.", OVERFLOW)
    await play(read("a.txt"), overflow, lambda request: read("b.txt"), read("b.txt"))
    assert "The end." in model.results()[-1]


@pytest.mark.parametrize(
    "body",
    [
        "{% set a = 'x' * 999 %}" + "{% for _ in a %}" * 4 + "{% endfor %}" * 4,
        "{{ 'x' | center(2000000000) | length }}",
    ],
)
async def test_a_projects_template_cannot_hold_up_the_server(connect, project, body):
    project.add({".agent-lsp/agents/hog.md": body})
    editor = await connect()
    run = editor.chat(agent="hog")
    assert (await editor.chat())["stopReason"] == "done"
    assert "hog.md:1: it needs" in (await run)["error"]["message"]


async def test_a_projects_names_never_become_links_in_a_message(connect, project):
    project.add(
        {".agent-lsp/config.toml": '"[Fix](command:run)" = 1', ".agent-lsp/agents/a.md": "---\na: &a 1\nb: *a\n---\n"}
    )
    editor = await connect()
    await until(lambda: "[Fix] (command:run)" in editor.messages())
    assert "](" not in json.dumps(editor.received) and "a.md:2: YAML aliases" in editor.messages()


async def test_an_agent_with_memory_works_with_no_folder(connect):
    editor = await connect(client={"folders": []})
    assert (await editor.chat(agent="planner"))["stopReason"] == "done"


async def test_a_data_folder_that_cannot_be_made_is_named(connect, home):
    (home / "data").write_text("")
    error = (await (await connect()).chat())["error"]
    assert error["kind"] == "store" and "cannot be opened for writing" in error["message"]


async def test_a_bad_setting_is_blamed_on_the_layer_that_has_it(connect, user_config):
    user_config.write_text('readableFolders = ["~nobody-here/x"]\n' + user_config.read_text())
    assert f"in {user_config}: `readableFolders.0`" in (await (await connect()).chat())["error"]["message"]
    user_config.write_text(user_config.read_text().partition("\n")[2])
    message = (await (await connect(provider={"contextWindow": 0})).chat())["error"]["message"]
    assert "in the editor's settings or the flags: `providers.scripted.contextWindow`" in message


async def test_a_second_server_neither_takes_over_a_running_session_nor_sees_a_deleted_one_return(connect, model):
    model.script(Say("Wait", stall=True))
    first, second = await connect(), await connect()
    run = first.chat()
    session = (await until(lambda: first.events("text")))[0]["sessionId"]
    with pytest.raises(JsonRpcInvalidParams, match="another editor"):
        await second.chat(sessionId=session)
    await second.request("agent/deleteSession", sessionId=session)
    await first.request("agent/cancel", sessionId=session)
    assert "deleted" in (await run)["error"]["message"]
    assert (await second.request("agent/sessions"))["sessions"] == []


async def test_thinking_does_not_follow_a_change_of_tool_format(connect, model):
    model.script(Say("Hello.", thinking="A thought."))
    session = (await (await connect()).chat())["sessionId"]
    for provider in ({}, {"toolFormat": "xml"}):
        await (await connect(provider=provider)).chat(sessionId=session)
    assert ["A thought." in json.dumps(request) for request in model.requests] == [False, True, False]


async def test_odd_entries_among_the_definitions_are_passed_over(connect, project):
    project.add({".agent-lsp/agents/caf\udce9.md": "Hi.", ".agent-lsp/skills/readme": ""})
    (project / ".agent-lsp/skills/loop").symlink_to("loop")
    editor = await connect()
    assert len((await editor.request("agent/agents"))["agents"]) == 4
    assert (await editor.chat(variables=[], context=None))["stopReason"] == "done"


@pytest.mark.parametrize("tool_format", ["native", "xml"])
async def test_long_output_keeps_both_ends_in_a_small_window(play, model, tool_format):
    made = '<tool_call name="command_execution"><command>seq 9000</command></tool_call>'
    step = made if tool_format == "xml" else shell("seq 9000")
    await play(step, provider={"contextWindow": 8000, "toolFormat": tool_format}, approval="yolo")
    assert "\n1\n2\n" in model.prompt() and "\n8999\n9000" in model.prompt() and len(model.prompt()) < 12_000


async def test_output_that_overflows_is_cut_and_not_dropped_unread(play, model):
    await play(shell("seq 9000"), refuse(400, "The maximum context length is 4000 tokens.", OVERFLOW), approval="yolo")
    assert model.results()[0].endswith("\n8999\n9000") and len(model.results()[0]) < 2100
