"""lsprotocol takes a CodeAction that has a `command` for a Command. Importing this corrects the test editor."""

from lsprotocol import types as lsp

from tests.support.editor import _CONVERTER

_CONVERTER.register_structure_hook(
    lsp.Command | lsp.CodeAction, lambda fields, _: _CONVERTER.structure(fields, lsp.CodeAction)
)
