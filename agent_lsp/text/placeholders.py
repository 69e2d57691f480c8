"""Find the line that a model wrote in place of code that it left out.

Wording alone proves nothing, as honest comments say such things too. A line counts only if it is new, and stands
where code went missing.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from agent_lsp.text.diff import Hunk, common_ends, diff_lines

_MAX_LINE_CHARS = 200
_MANY_LINES = 3

_DOTS = r"(?:\.{3,}|…|\. \. \.)"
_OPENER = r"(?:\{?/\*+|//+!?|#+|<!--|--+(?:\[\[)?|;+|%+|\(\*|\{-|\{#|<%#|<#|@\*|\"\"\"|'''|'(?= )|\"(?= )|!(?= )|rem |\*(?= ))"
_CLOSER = r"(?:\*+/\}?|-->|\*\)|-\}|#\}|%>|#>|\*@|\"\"\"|''')"
_CODE = (
    r"(?:code|file|content|implementation|logic|function|method|class|module|import|line|test|case|field|propert(?:y|ie)"
    r"|config|configuration|setting|style|rule|route|handler|component|body|bodie|definition|section|script|document"
    r"|entr(?:y|ie)|item|member|helper|markup|html|css|jsx|template|text|stuff|part|value|option|dependencie|step)e?s?"
)
_SOME_CODE = rf"(?:[\w./()`'-]+,? ){{0,3}}{_CODE}"
_AS_BEFORE = (
    r"as (?:before|above|previously|is|it (?:is|was)|they (?:are|were)|(?:in )?(?:the )?(?:original|previous).*)"
)
_UNTOUCHED = (
    rf"(?:(?:is|are|remains?|stays?|kept|left) )*(?:unchanged|unmodified|untouched|omitted|elided|not shown"
    rf"|(?:the )?same(?: {_AS_BEFORE})?|{_AS_BEFORE})"
)
_HERE = r"(?:(?:go(?:es)? |continues? |remains? |stays? )?(?:here|below|above)|continues?|follows?|remains?)"
_OLD = r"(?:existing|remaining|rest|other|previous|original|unchanged|same)"
_WHICH = rf"(?:(?:keep|the|all|your|insert) )*(?:(?:rest|remainder) of|{_OLD})"
# Each of these is the whole of a comment, less its dots and brackets.
_PHRASES = (
    rf"{_WHICH} {_SOME_CODE}(?: (?:for|of|in|from) \S+(?: \S+)?)?(?:[,:]? (?:{_UNTOUCHED}|{_HERE}))+",
    rf"(?:keep |the |your )*(?:(?:rest|remainder) of {_SOME_CODE}|{_OLD} (?:\w+ )?(?:code|implementation|content))",
    rf"(?:keep |the |your )*existing {_SOME_CODE}",
    rf"(?:(?:the |all )?(?:rest(?: of(?: \S+){{1,4}})?|remainder|everything else|others|{_SOME_CODE}) )?{_UNTOUCHED}",
    r"no (?:other |further )?changes(?: (?:here|below|above|needed|to .*))*|snip|and so on",
    r".*\b(?:omitted|truncated|removed|skipped|elided|unchanged|left out) for (?:brevity|space|clarity)",
)
_HINTS = rf"\b(?:{_OLD}|remainder|omitted|truncated|etc|as before|more {_SOME_CODE})\b|不变|省略|其余|原有"


class _Patterns(NamedTuple):
    comment: re.Pattern[str]
    dots: re.Pattern[str]
    empty_body: re.Pattern[str]
    phrase: re.Pattern[str]
    hint: re.Pattern[str]


@cache
def _patterns() -> _Patterns:
    sources = (
        rf"(?:(?:{_DOTS},?|pass|.*[{{(\[]) *)?{_OPENER} *(.*?) *(?:{_CLOSER}[ }})\];,]*)?",
        _DOTS,
        rf".*(?:[{{(\[] ?{_DOTS} ?[}})\]][;,)]*|\bdef .*: {_DOTS}|> ?{_DOTS} ?</\w+>)",
        "|".join(_PHRASES),
        _HINTS,
    )
    return _Patterns(*(re.compile(source, re.IGNORECASE) for source in sources))


def find_placeholder(before: str, after: str) -> str | None:
    """The first line of `after` that stands for text of `before`, which is "" for a new file."""
    old, new = before.split("\n"), after.split("\n")
    head, tail = common_ends(old, new)
    # Blank lines and lone brackets match by chance, and would split one removal into many small ones.
    removed, added = (
        [bare for line in lines[head : len(lines) - tail] if (bare := line.strip()).strip("{}()[];,")]
        for lines in (old, new)
    )
    if not removed:
        return None
    suspects = {line: lost for line in set(added).difference(removed) if (lost := _loss_that_convicts(line))}
    if not suspects:
        return None
    for hunk in diff_lines(removed, added):
        gone = removed[hunk.start : hunk.end]
        lost_code = sum(not _is_comment(line) for line in gone)
        for at, line in enumerate(hunk.lines):
            if line not in suspects or lost_code < suspects[line]:
                continue
            if suspects[line] == 1 or (-hunk.growth >= _MANY_LINES - 1 and not _is_stub(hunk, at, gone, new)):
                return line
    return None


def _is_comment(line: str) -> bool:
    return line.startswith(("# ", "//", "/*", "* ", "<!--", "-- "))


def _loss_that_convicts(line: str) -> int:
    """How many lines must be missing for this one to be a placeholder. 0 if it does not look like one."""
    if len(line) > _MAX_LINE_CHARS:
        return 0
    patterns = _patterns()
    comment = patterns.comment.fullmatch(line)
    has_dots = "..." in line or "…" in line or ". . ." in line
    if not (comment or has_dots or (line[0] in "[(<" and " " in line)):
        return 0
    remark = (comment[1] if comment else line).strip("()[]<>,; ")
    leads = bool(patterns.dots.match(remark))
    wording = " ".join(patterns.dots.sub(" ", remark).translate(dict.fromkeys(map(ord, "()[]"), " ")).split())
    wording = wording.strip(".,:;-=*_ ")
    if not wording:
        return _MANY_LINES * has_dots
    if not comment:
        if patterns.empty_body.fullmatch(line):
            return _MANY_LINES
        if re.match(r"\.\.\.[\w$(\[{]\S*(?: [?&|].*)?$", remark) or not re.fullmatch(r"[\w ,'-]+", wording):
            return 0  # spread syntax, or other code
    if patterns.phrase.fullmatch(wording):
        return 1
    if leads and (encloses := remark.endswith(("...", "…"))) | (len(wording.split()) <= 6):
        if patterns.hint.search(wording):
            return 1
        return _MANY_LINES * encloses
    return _MANY_LINES * bool(comment and remark.endswith(("...", "…")) and patterns.hint.match(wording))


def _is_stub(hunk: Hunk, at: int, gone: Sequence[str], new: Sequence[str]) -> bool:
    """Python's `...` is a real body in a stub file, a protocol, an overload, an abstract method or a new function."""
    line = hunk.lines[at]
    if not line.endswith("...") or not (line == "..." or "def " in line):
        return False
    if any(old.endswith(": ...") or old == "..." for old in gone):
        return True
    declaration = re.compile(r"class \w+.*\bProtocol\b|@(\w+\.)?(overload|abstractmethod)")
    return any(declaration.match(other.lstrip()) for other in new)
