"""Parsing. Both ast-grep and `ast` hold the GIL while they parse, so a thread only shortens the loop's pauses."""

import ast
import re
import warnings
from typing import TYPE_CHECKING, NamedTuple

from agent_lsp.text.languages import Language

if TYPE_CHECKING:
    from ast_grep_py import SgNode as Node
else:
    Node = object  # the library is imported at the first parse

__all__ = ["Node", "Tree", "find_kinds", "is_comment", "lines_of", "parse", "parse_python"]

_SOURCE_NAME = "<user source>"
warnings.filterwarnings("ignore", module=_SOURCE_NAME)  # such as invalid escapes in the user's strings

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_PHP_CODE = (
    r"(?si)<\?(?:php\b|=|(?=\s))"
    rf"""((?:{_STRING}|/\*.*?\*/|(?://|#(?!\[))(?:(?!\?>)[^\n])*+|<<<\s*["']?(\w+).*?\n\s*\2\b|(?!\?>).)*+)(\?>)?"""
)
_TRAILING_COMMA = rf"(?s)({_STRING}|//[^\n]*|/\*.*?\*/)|,(?=(?:\s|//[^\n]*|/\*.*?\*/)*+[\]}}])"


class Tree(NamedTuple):
    root: Node
    faults: list[Node]  # ERROR and MISSING nodes, in order

    @property
    def damage(self) -> int:
        return sum(1 + len(fault.text()) for fault in self.faults)


def parse(language: Language, text: str) -> Tree:
    """Offsets in the tree are offsets in the text."""
    from ast_grep_py import SgRoot

    source = _readable(language, text)
    trees = []
    for grammar in language.grammars:
        root = SgRoot(source, grammar).root()
        suspects = root.find_all(any=[{"kind": "ERROR"}, {"regex": r"\A\z"}])
        trees.append(Tree(root, [node for node in suspects if _is_fault(node)]))
        if not trees[-1].faults:
            break
    return min(trees, key=lambda tree: tree.damage)


def _is_fault(node: Node) -> bool:
    # The bindings have no `is_missing`. A MISSING node is a token or a name with no text.
    kind = node.kind()
    if not node.is_named():
        return bool(kind)
    return kind.endswith(("ERROR", "identifier", "name", "word", "number", "nil", "integer", "heredoc_end"))


def _readable(language: Language, text: str) -> str:
    """Blank out, in place, what the grammar cannot read."""
    if not text.isascii():
        text = re.sub("[\ud800-\udfff]", "_", text)
    if language.name == "jsonc":
        return re.sub(_TRAILING_COMMA, lambda match: match[1] or " ", text)
    if language.name == "php" and "<?" in text:  # this grammar knows no HTML
        pieces, done = [], 0
        for match in re.finditer(_PHP_CODE, text):
            pieces += [_blank(text[done : match.start(1)]), match[1], "; " if match[3] else ""]
            done = match.end()
        return "".join(pieces) + _blank(text[done:])
    return text


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def parse_python(text: str) -> ast.Module | SyntaxError:
    """By the running interpreter, which may be older than the text's."""
    try:
        return ast.parse(text.removeprefix("\ufeff"), _SOURCE_NAME)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:  # a null character, or nesting past the parser's limit
        return SyntaxError(str(error))


def find_kinds(root: Node, kinds: str) -> list[Node]:
    """In order, each before those inside it. A kind that this grammar lacks is passed over."""
    known = []
    leaf = root
    while (child := leaf.child(0)) is not None:
        leaf = child
    for kind in kinds.split():
        try:
            leaf.matches(kind=kind)
        except RuntimeError:
            continue
        known.append(kind)
    return root.find_all(any=[{"kind": kind} for kind in known]) if known else []


def is_comment(node: Node) -> bool:
    return node.kind() in ("comment", "line_comment", "block_comment", "multiline_comment")


def lines_of(node: Node) -> range:
    span = node.range()
    return range(span.start.line, span.end.line + (span.end.column > 0 or span.end.line == span.start.line))
