"""How much a model is given. A small one gets little, since it loses its way in more."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Profile:
    tree_tokens: int = 1500
    rules_chars: int = 40_000
    instructions: str | None = None  # in place of a built-in agent's
    tools: frozenset[str] | None = None  # None is all of the agent's
    max_turns: int | None = None
    max_reply_tokens: int | None = None
    identical_replies: int = 5  # this many in a row end the run
    answers_when_stuck: bool = False  # on a repeat or the last turn, take its tools away so that it has to answer


FULL = Profile()
SMALL = Profile(
    tree_tokens=150,
    rules_chars=1200,
    instructions="You are a coding assistant in the user's editor. Answer briefly.",
    tools=frozenset({"read_file", "write_file", "edit_file"}),
    max_turns=5,
    max_reply_tokens=768,
    identical_replies=2,
    answers_when_stuck=True,
)
