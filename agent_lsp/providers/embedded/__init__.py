"""The embedded model: `local/NAME`, run by llama.cpp in a child process.

provider.py  engine.py  child.py    in the server: when to fetch, start, restart and stop
prepare.py   hub.py     convert.py  in a child that turns a name into a GGUF file
serve.py                            in the child that runs the model
sources.py   parent.py  machine.py  what those share
"""

from agent_lsp.providers.embedded.provider import Embedded

__all__ = ["Embedded"]
