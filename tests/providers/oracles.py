"""Judges a request's body by the types in its vendor's SDK, and by the rules that no type holds."""

import json
from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter


@cache
def _adapter(kind):
    return TypeAdapter(kind)


def _validate(kind, body):
    def exhaust(value):  # the SDKs' Iterable fields are validated only as they are read
        if isinstance(value, dict | list | Iterator):
            for each in value.values() if isinstance(value, dict) else value:
                exhaust(each)

    exhaust(_adapter(kind).validate_python(body, extra="forbid"))


def _chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    # Not OpenAI's field, but that of the compatible servers that send it. Only those get it back.
    messages = [{name: each[name] for name in each if name != "reasoning_content"} for each in body["messages"]]
    _validate(CompletionCreateParamsStreaming, body | {"messages": messages})
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)
    return [call["id"] for call in calls], [each["tool_call_id"] for each in messages if each["role"] == "tool"]


def _responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    _validate(ResponseCreateParamsStreaming, body)
    assert body["store"] is False and all(tool["strict"] is False for tool in body.get("tools", ()))
    kinds = ("function_call", "function_call_output")
    return [[item["call_id"] for item in body["input"] if item.get("type") == kind] for kind in kinds]


def _anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    _validate(MessageCreateParamsStreaming, body)
    turns = [message["content"] for message in body["messages"]]
    assert [message["role"] for message in body["messages"]] == (["user", "assistant"] * len(turns))[: len(turns)]
    assert all(turn and all(block.get("text", "-").strip() for block in turn) for turn in turns)
    calls = [[block["id"] for block in turn if block["type"] == "tool_use"] for turn in turns]
    results = [[block.get("tool_use_id") for block in turn[: len(ids)]] for ids, turn in zip(calls, turns[1:])]  # noqa: B905
    return [each for ids in calls for each in ids], [each for ids in results for each in ids]


def _gemini(body):
    from google.genai import types

    assert body.keys() <= {"contents", "systemInstruction", "tools", "generationConfig"}
    types.GenerationConfig.model_validate(body["generationConfig"])
    config = {name: body[name] for name in ("systemInstruction", "tools") if name in body}
    types.GenerateContentConfig.model_validate(config)
    turns = [types.Content.model_validate_json(json.dumps(content)).parts for content in body["contents"]]
    calls, results = [], []
    for turn, following in zip(turns, [*turns[1:], []], strict=True):
        if made := [part for part in turn if part.function_call]:
            assert made[0].thought_signature and len(following) == len(made)
            calls += [part.function_call.id or (len(calls), n) for n, part in enumerate(made)]
            results += [part.function_response.id or (len(results), n) for n, part in enumerate(following)]
    return calls, results


def _ollama(body):
    from ollama._types import ChatRequest, Message

    # The Python client lags behind the server's api/types.go, which has these fields too.
    known = json.loads(json.dumps({name: body[name] for name in body if name not in ("truncate", "shift")}))
    calls = [call.pop("id") for message in known["messages"] for call in message.get("tool_calls", ())]
    results = [message.pop("tool_call_id") for message in known["messages"] if message["role"] == "tool"]
    for message in known["messages"]:
        message["images"] = [{"value": image} for image in message.get("images", ())]
        Message.model_validate(message, extra="forbid")
    ChatRequest.model_validate(known, extra="forbid")
    assert (body["truncate"], body["shift"]) == (False, False) and body["options"]["num_ctx"]
    return calls, results


_ORACLES = {
    "openai-chat": _chat,
    "huggingface": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}


def check(api, body):
    """The number of calls in an acceptable body."""
    calls, results = _ORACLES[api](body)
    assert calls == results and len(set(calls)) == len(calls)
    return len(calls)
