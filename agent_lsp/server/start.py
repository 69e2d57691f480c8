"""Loads the server with as little garbage collection as its memory allows."""

import gc


def start() -> None:
    # Only lsprotocol leaves garbage behind, 9 MB of it, and all of that is young.
    gc.set_threshold(3000, 1_000_000)
    import lsprotocol.types  # noqa: F401

    gc.disable()
    from agent_lsp.server.stdio import serve

    gc.freeze()
    gc.set_threshold(20_000, 10)
    gc.enable()
    serve()
