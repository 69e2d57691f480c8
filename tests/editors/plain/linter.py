"""Stands in for a language's own server: it reports each line that holds BUG."""

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

server = LanguageServer("linter", "1")


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def lint(params):
    document = server.workspace.get_text_document(params.text_document.uri)
    found = [
        lsp.Diagnostic(lsp.Range(lsp.Position(at, 0), lsp.Position(at, len(line) - 1)), "BUG is undefined")
        for at, line in enumerate(document.lines)
        if "BUG" in line
    ]
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(document.uri, found))


server.start_io()
