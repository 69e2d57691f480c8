"""The virtual environment that the other scripts run in. Making it needs only Python 3.11."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extra: str = "") -> None:
    """Install the project, unless it is there already for this pyproject.toml."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs on whatever Python the user has
        sys.exit("agent-lsp needs Python 3.11 or later.")
    wanted = (ROOT / "pyproject.toml").read_bytes()
    receipt = VENV / f"installed-{extra or 'base'}"
    if receipt.exists() and receipt.read_bytes() == wanted:
        return
    print(f"Installing into {VENV}", flush=True)
    venv.create(VENV, with_pip=True)
    run(PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]" if extra else ".")
    receipt.write_bytes(wanted)


def run(*command: "str | Path", folder: Path = ROOT) -> None:
    """Ends the script if the command fails."""
    path = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if status := subprocess.call(command, cwd=folder, env={**os.environ, "PATH": path}):
        sys.exit(status)
