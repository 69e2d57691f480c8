import contextlib
import io
import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from agent_lsp.terminal.markdown import MarkdownStream
from agent_lsp.terminal.screen import Screen

MARKS = ["\n", "\n\n", "- ", "1. ", "> ", "# ", "    ", "**", "`", "\n```\n", "<b>", "&#13;", "\x1b[2J", "\r", " word "]


def streamed(text, size):
    """What is printed for good, and the most lines that any frame had to draw."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        stream, most = MarkdownStream(Screen(json=False)), 0
        for at in range(0, len(text), size):
            stream.add(text[at : at + size])
            most = max(most, len(stream.preview()))
        stream.end()
    return printed.getvalue(), most


@settings(max_examples=150)
@given(st.lists(st.sampled_from(MARKS), max_size=30).map("".join), st.integers(5, 40))
@example("- " * 15 + "word", 40)
@example("> " * 30 + "word", 40)
@example("| a | b |\n|-|-|\n| `x | y` | word |", 40)
@example("![word](word.png) <http://a.example/%1B]0;%07>", 40)
def test_no_word_is_lost_and_no_control_gets_out(text, size):
    printed, _ = streamed(text, size)
    assert printed.count("word") == text.count("word")
    assert not re.search("[\r\x07]|\x1b(?!\\[[0-9;]*m)", printed)


def test_code_without_a_fence_keeps_its_lines_and_indentation():
    code = "def total(prices):\n    if prices:\n        return sum(prices)\n"
    assert streamed(code, 5)[0] == code


def test_a_frame_does_not_grow_with_the_reply():
    for line in ("- item\n", "\n", "x"):
        assert streamed("```\n" + line * (60_000 // len(line)) + "end", 5000)[1] <= 8001
