"""Set up, then have the embedded model document a copy of a small file. Arguments go to `agent-lsp action`."""

import shutil
import sys
import tempfile
from pathlib import Path

from environment import PROGRAMS, ROOT, install, run

install()
with tempfile.TemporaryDirectory() as folder:
    shutil.copy(ROOT / "docs/example/shelf.py", folder)
    options = ["--model", "local/default", "--approval", "acceptEdits", *sys.argv[1:]]
    run(PROGRAMS / "agent-lsp", "action", "document", "shelf.py", *options, folder=Path(folder))
