"""The `agent-lsp` command. It imports only what the chosen subcommand needs."""

import gc
import sys


def main() -> None:
    # Imports make many objects and no garbage, so collecting meanwhile only costs time.
    gc.set_threshold(20_000)
    # Language clients add flags of their own, such as --clientProcessId.
    if all(flag == "--stdio" or flag.startswith("--clientProcessId=") for flag in sys.argv[1:]):
        from agent_lsp.server.stdio import serve

        serve()
    else:
        from agent_lsp.terminal.cli import run

        sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
