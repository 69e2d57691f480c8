"""The text of a chat page. The user types under its last `You` heading, and the answer grows just above that."""

import re
from collections.abc import Iterable
from os.path import commonprefix

from agent_lsp.messages import Message

YOU, AGENT = "## You", "## Agent"
NEW_PAGE = f"# Chat\n\nType at the end, then pick the code action Send. @path attaches a file.\n\n{YOU}\n\n"

_YOU_LINE = re.compile(rf"^{YOU}[ \t]*$", re.MULTILINE)
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+?))(?::(\d+)(?:-(\d+))?)?(?=[.,;:!?)]*(?:\s|$))')


def _last_heading(text: str) -> re.Match[str] | None:
    return next(reversed(list(_YOU_LINE.finditer(text))), None)


def draft(text: str) -> str:
    heading = _last_heading(text)
    return text[heading.end() if heading else 0 :].strip()


def mentions(message: str) -> Iterable[tuple[str, range | None]]:
    for quoted, bare, first, last in _MENTION.findall(message):
        yield quoted or bare, range(max(int(first), 1) - 1, int(last or first)) if first else None


def mention(name: str) -> str:
    return f'@"{name}"' if re.search(r"\s", name) else f"@{name}"


def with_turn_opened(text: str, sent: str) -> str:
    """Put the two headings after the message that was sent. What has been typed since starts the next one."""
    at = text.rfind(sent) if sent else -1
    end = at + len(sent) if at >= 0 else len(text.rstrip())
    return f"{text[:end]}\n\n{AGENT}\n\n\n\n{YOU}\n\n" + text[end:].lstrip("\n")


def with_answer(text: str, shown: str, answer: str) -> str:
    """Change the answer above the last heading from `shown` to `answer`, and leave whatever the user has typed."""
    if not (heading := _last_heading(text)):
        return with_answer(f"{text}\n\n{YOU}\n\n", shown, answer)
    head = text[: heading.start()].removesuffix("\n").removesuffix("\n")
    kept = len(commonprefix([shown, answer]))
    return head.removesuffix(shown[kept:]) + answer[kept:] + (text[len(head) :] if head else f"\n\n{text}")


def caught_up(text: str, history: Iterable[Message]) -> str:
    """Add the messages that a page lacks because its buffer was never saved."""
    said = [(one.role, one.content.strip()) for one in history if not one.metadata.internal and one.content.strip()]
    at = count = 0
    while count < len(said) and (found := text.find(said[count][1], at)) >= 0:
        at, count = found + len(said[count][1]), count + 1
    heading = YOU
    for role, content in said[count:]:
        wanted = YOU if role == "user" else AGENT
        text = "\n\n".join([text.rstrip(), *([wanted] if wanted != heading else []), content])
        heading = wanted
    return f"{text}\n\n{YOU}\n\n" if said[count:] else text
