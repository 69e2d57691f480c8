"""Make a model's words inert in a comment or docstring: to the compiler, and to the tools that read comments."""

import html
import re

from agent_lsp.text.languages import Language

# Control characters, surrogates, and marks that reorder or hide text.
_UNPRINTABLE = "[\0-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
_PLAIN = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "‑": "-", "…": "...", "→": "->"})
_FOR_ALL = (
    (r"`{3,}|~{3,}", "`"),  # rustdoc would run a fenced block
    (r">{3,}", ">>"),  # and doctest, a prompt
    (r"(?<![\w@])@+(?!(?:link|code)\s[^{}]*\})(?=\w)", ""),  # @ts-ignore, @deprecated, @internal, PHP's annotations
    (r"(?<!\S)(\+build|eslint-\S+|NOLINT\S*)", r"`\1`"),
    (
        r"(?i)(coding|frozen.string.literal|shareable.constant.value|warn.indent"
        r"|\b(?:deprecated|typed|rubocop|luacheck|vim?|ex))(?:\s*[:=])+",
        r"\1 ",
    ),
)
_FOR_SLASHES = (
    (r"\*(?=/)", "* "),
    (r"/(?=\*)", "/ "),  # comments nest in Rust and Kotlin
    (r"\?(?=>|\?/)", "? "),  # PHP's end tag, and C's trigraph for a backslash
    (r"(\\+)(?!\S)", r"`\1`"),  # at the end of a line, it would draw the next one into the comment
)


def escape(language: Language, words: str) -> str:
    """One line, which stays inert wherever it is wrapped at a space."""
    # Typographic characters could not be saved in many a file's encoding.
    words = re.sub(_UNPRINTABLE, "", " ".join(words.split())).translate(_PLAIN)
    for pattern, inert in _FOR_ALL:
        words = re.sub(pattern, inert, words)
    words = " ".join(words.split())
    if language.name == "python":
        return re.sub(r"""(["'])\1{2,}""", lambda run: f"\\{run[1]}" * len(run[0]), words.replace("\\", "\\\\"))
    if language.name == "java":  # \u000a ends a line even in a comment
        words = html.escape(words, quote=False).replace("\\", "&#92;")
        words = re.sub(r"`([^`{}&]+)`", r"{@code \1}", words)
    elif language.name == "csharp":
        words = html.escape(words, quote=False)
    if language.doc_opener.startswith("/"):
        for pattern, inert in _FOR_SLASHES:
            words = re.sub(pattern, inert, words)
    return re.sub(r"`([^`]+)`", r"<c>\1</c>", words) if language.name == "csharp" else words
