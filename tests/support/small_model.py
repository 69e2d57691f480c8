"""A real model for tests, fetched and converted by the product's own code into the ignored `.tools` folder."""

import json
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests.support.programs import OUTER_ENVIRONMENT, TOOLS, unavailable

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"


def small_gguf() -> Path:
    """Use it as the model `local/{small_gguf()}`."""
    folder = TOOLS / "small-model"
    folder.mkdir(parents=True, exist_ok=True)
    gguf = folder / "SmolLM2-360M-Instruct.gguf"
    with FileLock(folder / "fetch.lock"):
        if not gguf.exists():
            _fetch(folder)
            next(folder.rglob("model.gguf")).replace(gguf)
    return gguf


def _fetch(home):
    command = [sys.executable, "-m", "agent_lsp.providers.embedded.prepare"]
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"], str(home))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=OUTER_ENVIRONMENT | places, **pipes) as child:
        print(json.dumps({"name": REPOSITORY}), json.dumps({"agreed": True}), sep="\n", file=child.stdin, flush=True)
        last = json.loads(["{}", *child.stdout][-1])
    if "result" not in last:
        unavailable(f"{REPOSITORY} could not be fetched: {last.get('error', 'the download crashed')}")
